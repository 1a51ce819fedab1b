#include "catalog/table.h"

#include <array>
#include <set>

#include "catalog/update.h"
#include "pg/invalidation.h"
#include "pg/time.h"

extern "C" {
#include <access/genam.h>
#include <access/heapam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <access/xlog.h>
#include <catalog/dependency.h>
#include <catalog/indexing.h>
#include <catalog/namespace.h>
#include <commands/extension.h>
#include <storage/lmgr.h>
#include <utils/array.h>
#include <utils/fmgroids.h>
}

namespace strata::catalog {
namespace {

struct KnownTables {
    std::set<Oid> members; // of the extension
    std::set<const Layout*> placed;
};

KnownTables* known_tables = nullptr;

void forget_table(Oid relid) {
    if (relid == InvalidOid) {
        known_tables->members.clear();
    } else {
        known_tables->members.erase(relid);
    }
    for (const Layout* layout : known_tables->placed) {
        if (relid == InvalidOid || relid == layout->placement.relid) {
            layout->placement.relid = InvalidOid;
        }
    }
}

// What the triggers and event triggers use while a database awaits its update. Rows get default
// values for the columns that the update adds, and a table that it adds is empty.
bool is_served_before_update(std::string_view table, LOCKMODE lock) {
    constexpr std::array<std::string_view, 12> kRead = {
        "catalog_audits",      "catalog_frontiers", "catalog_holdings",   "catalog_input_names",
        "catalog_input_units", "catalog_inputs",    "catalog_live_views", "catalog_models",
        "catalog_options",     "catalog_postponed", "catalog_progress",   "catalog_settings"};
    return lock == AccessShareLock ? std::ranges::count(kRead, table) != 0
                                   : table == "catalog_changes";
}

[[noreturn]] void refuse_altered(const Layout& layout, const std::string& how) {
    pg::raise(
        {.code = ERRCODE_DATA_CORRUPTED,
         .message = fmt("table \"strata.{}\" has been altered", layout.table),
         .detail = how,
         .hint = "Undo the change. The extension's tables must stay as its scripts made them."});
}

// The type that is stored in the same way.
Oid stored_as(Oid type) {
    return type == TIMESTAMPTZOID                   ? INT8OID
           : type == TIMESTAMPTZARRAYOID            ? INT8ARRAYOID
           : type == BYTEAOID || type == VARCHAROID ? TEXTOID
                                                    : type;
}

// 0 if there is none.
AttrNumber find_attribute(TupleDesc columns, const Layout::Column& wanted, int likeliest) {
    for (int n = 0; n < columns->natts; ++n) {
        const auto* column = TupleDescAttr(columns, (likeliest + n) % columns->natts);
        if (strcmp(NameStr(column->attname), wanted.name) == 0) {
            return stored_as(column->atttypid) == wanted.type ? column->attnum : InvalidAttrNumber;
        }
    }
    return InvalidAttrNumber;
}

struct Fields {
    Datum values[MaxHeapAttributeNumber];
    bool nulls[MaxHeapAttributeNumber];

    // Guarded.
    void take(HeapTuple tuple, TupleDesc columns) {
        heap_deform_tuple(tuple, columns, values, nulls);
    }
};

Value from_datum(Datum datum, Oid type) {
    switch (type) {
    case BOOLOID:
        return std::int64_t{DatumGetBool(datum) ? 1 : 0};
    case INT4OID:
        return std::int64_t{DatumGetInt32(datum)};
    case REGCLASSOID:
        return std::int64_t{DatumGetObjectId(datum)};
    case INTERVALOID:
        return pg::span_of(datum);
    case TEXTOID: {
        const text* value = pg::call([&] { return DatumGetTextPP(datum); });
        return std::string(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
    }
    case INT8ARRAYOID: {
        Datum* elements = nullptr;
        int count = 0;
        pg::call([&] {
            ArrayType* array = DatumGetArrayTypeP(datum);
            deconstruct_array(array, ARR_ELEMTYPE(array), sizeof(int64), true, TYPALIGN_DOUBLE,
                              &elements, nullptr, &count);
        });
        return std::vector<std::int64_t>(elements, elements + count);
    }
    case TEXTARRAYOID: {
        Datum* elements = nullptr;
        int count = 0;
        pg::call([&] {
            deconstruct_array(DatumGetArrayTypeP(datum), TEXTOID, -1, false, TYPALIGN_INT,
                              &elements, nullptr, &count);
        });
        std::vector<std::string> strings(count);
        std::transform(elements, elements + count, strings.begin(), [](Datum element) {
            return std::get<std::string>(from_datum(element, TEXTOID));
        });
        return strings;
    }
    default:
        return std::int64_t{DatumGetInt64(datum)};
    }
}

Datum to_datum(const Value& value, Oid type) {
    if (const auto* number = std::get_if<std::int64_t>(&value)) {
        return Int64GetDatum(*number);
    }
    if (const auto* span = std::get_if<core::Span>(&value)) {
        return pg::span_datum(*span);
    }
    if (const auto* string = std::get_if<std::string>(&value)) {
        return pg::call([&] {
            return PointerGetDatum(
                cstring_to_text_with_len(string->data(), static_cast<int>(string->size())));
        });
    }
    if (const auto* strings = std::get_if<std::vector<std::string>>(&value)) {
        std::vector<Datum> elements(strings->size());
        std::ranges::transform(*strings, elements.begin(),
                               [](const std::string& string) { return to_datum(string, TEXTOID); });
        return pg::call([&] {
            return PointerGetDatum(construct_array(elements.data(),
                                                   static_cast<int>(elements.size()), TEXTOID, -1,
                                                   false, TYPALIGN_INT));
        });
    }
    const auto& numbers = std::get<std::vector<std::int64_t>>(value);
    std::vector<Datum> elements(numbers.begin(), numbers.end());
    return pg::call([&] {
        return PointerGetDatum(construct_array(elements.data(), static_cast<int>(elements.size()),
                                               type == INT8ARRAYOID ? INT8OID : TIMESTAMPTZOID,
                                               sizeof(int64), true, TYPALIGN_DOUBLE));
    });
}

// The body is guarded. A committing writer has no snapshot, and needs one if a column that has been
// added to the table may be toasted.
void write(Relation relation, pg::Body body) {
    if (OidIsValid(relation->rd_rel->reltoastrelid) && !ActiveSnapshotSet()) {
        pg::with_snapshot(SnapshotMode::statement, [&] { pg::call(body); });
    } else {
        pg::call(body);
    }
}

void with_table(const Layout& layout, LOCKMODE lock, SnapshotMode snapshot,
                pg::FunctionRef<void(const Table&)> body) {
    const std::optional<Table> table = Table::open(layout, lock);
    if (!table) {
        return;
    }
    const Oid relid = RelationGetRelid(table->relation());
    pg::with_snapshot(snapshot, [&] { body(*table); });
    table->close();
    if (lock != AccessShareLock) {
        pg::call([] { CommandCounterIncrement(); });
    } else if (awaits_update()) {
        // A writer that kept this lock could deadlock with the update, by waiting at its commit.
        pg::call([&] { UnlockRelationOid(relid, lock); });
    }
}

// An old snapshot keeps every version of a row that each refresh updates. Where a relation has only
// one row, a backward scan meets the newest version first, and can stop there.
Search shortened(const Layout& layout, Search search) {
    if (layout.key_columns == 1 && search.relation && search.column == 0) {
        search.backward = true;
        search.limit = 1;
    }
    return search;
}

void scan(const Table& table, const Search& search, pg::FunctionRef<void(HeapTuple)> visit) {
    const ScanDirection direction = search.backward ? BackwardScanDirection : ForwardScanDirection;
    table.with_scan(search, GetActiveSnapshot(), [&](SysScanDesc running) {
        for (std::size_t seen = 0; seen < search.limit; ++seen) {
            HeapTuple tuple = pg::call([&] {
                CHECK_FOR_INTERRUPTS();
                return systable_getnext_ordered(running, direction);
            });
            if (tuple == nullptr) {
                break;
            }
            visit(tuple);
        }
    });
}

} // namespace

Oid find_own_table(const char* name) {
    if (known_tables == nullptr) {
        known_tables = new KnownTables;
        pg::watch_relations(forget_table);
    }
    const Oid relid =
        pg::call([&] { return get_relname_relid(name, get_namespace_oid("strata", true)); });
    if (relid == InvalidOid || known_tables->members.contains(relid)) {
        return relid;
    }
    const bool is_member = pg::call([&] {
        const Oid extension = getExtensionOfObject(RelationRelationId, relid);
        return extension != InvalidOid && extension == get_extension_oid("pg_strata", true);
    });
    if (!is_member) {
        return InvalidOid;
    }
    known_tables->members.insert(relid);
    return relid;
}

std::optional<Table> Table::open(const Layout& layout, LOCKMODE lock) {
    if (awaits_update() && !is_served_before_update(layout.table, lock)) {
        require_update_done();
    }
    const Oid relid = layout.placement.relid != InvalidOid ? layout.placement.relid
                                                           : find_own_table(layout.table);
    Relation relation =
        relid == InvalidOid ? nullptr : pg::call([&] { return try_table_open(relid, lock); });
    if (relation == nullptr) {
        return std::nullopt;
    }
    const Table table(layout, relation);
    if (!RelationIsPermanent(relation) && pg::call([] { return RecoveryInProgress(); })) {
        table.close();
        return std::nullopt;
    }
    if (layout.placement.relid != relid) {
        table.find_columns();
    }
    return table;
}

void Table::find_columns() const {
    Layout::Placement found{RelationGetRelid(relation_)};
    for (const Layout::Column& column : layout_->columns) {
        found.attributes.push_back(find_attribute(RelationGetDescr(relation_), column,
                                                  static_cast<int>(found.attributes.size())));
        if (found.attributes.back() == InvalidAttrNumber && !awaits_update()) {
            refuse_altered(*layout_,
                           fmt("Column \"{}\" is missing or has another type.", column.name));
        }
    }
    known_tables->placed.insert(layout_);
    layout_->placement = std::move(found);
}

void Table::close() const {
    pg::call([&] { table_close(relation_, NoLock); });
}

Oid Table::index_on(std::size_t column) const {
    Oid& found = layout_->placement.indexes.at(column);
    if (found != InvalidOid) {
        return found;
    }
    const AttrNumber first = layout_->placement.attributes[column];
    found = pg::call([&] {
        List* indexes = RelationGetIndexList(relation_);
        Oid index = column == 0 ? relation_->rd_pkindex : InvalidOid;
        for (int n = 0; index == InvalidOid && n < list_length(indexes); ++n) {
            Relation candidate = index_open(list_nth_oid(indexes, n), AccessShareLock);
            index = candidate->rd_index->indkey.values[0] == first ? candidate->rd_id : index;
            index_close(candidate, NoLock);
        }
        list_free(indexes);
        return index;
    });
    if (found == InvalidOid) {
        refuse_altered(*layout_,
                       fmt("Its index on \"{}\" is missing.", layout_->columns[column].name));
    }
    return found;
}

void Table::with_scan(const Search& search, Snapshot snapshot,
                      pg::FunctionRef<void(SysScanDesc)> body) const {
    const Oid index_id = index_on(search.column);
    Relation index = nullptr;
    SysScanDesc running = pg::call([&] {
        index = index_open(index_id, AccessShareLock);
        ScanKeyData keys[3];
        int count = 0;
        const int16* columns = index->rd_index->indkey.values;
        if (search.relation) {
            ScanKeyInit(&keys[count++], columns[0], BTEqualStrategyNumber, F_OIDEQ,
                        ObjectIdGetDatum(*search.relation));
        }
        if (search.from) {
            ScanKeyInit(&keys[count++], columns[1], BTGreaterEqualStrategyNumber, F_INT8GE,
                        Int64GetDatum(*search.from));
        }
        if (search.up_to) {
            ScanKeyInit(&keys[count++], columns[1], BTLessEqualStrategyNumber, F_INT8LE,
                        Int64GetDatum(*search.up_to));
        }
        return systable_beginscan_ordered(relation_, index, snapshot, count, keys);
    });
    body(running);
    pg::call([&] {
        systable_endscan_ordered(running);
        index_close(index, NoLock);
    });
}

Row Table::decode(HeapTuple tuple) const {
    const std::vector<AttrNumber>& attributes = layout_->placement.attributes;
    Fields fields;
    pg::call([&] { fields.take(tuple, RelationGetDescr(relation_)); });
    Row row(attributes.size());
    for (std::size_t i = 0; i < row.size(); ++i) {
        const Layout::Column& column = layout_->columns[i];
        if (attributes[i] == InvalidAttrNumber) {
            continue;
        }
        if (!fields.nulls[attributes[i] - 1]) {
            row[i] = from_datum(fields.values[attributes[i] - 1], column.type);
        } else if (!column.is_nullable) {
            refuse_altered(*layout_, fmt("Column \"{}\" holds a NULL.", column.name));
        }
    }
    return row;
}

// A column that the library does not know keeps its stored value, and is NULL in a new row.
HeapTuple Table::encode(const Row& row, HeapTuple stored) const {
    const std::vector<AttrNumber>& attributes = layout_->placement.attributes;
    TupleDesc columns = RelationGetDescr(relation_);
    Fields fields;
    std::fill_n(fields.nulls, columns->natts, true);
    if (stored != nullptr) {
        pg::call([&] { fields.take(stored, columns); });
    }
    for (std::size_t i = 0; i < attributes.size(); ++i) {
        if (const int n = attributes[i] - 1; n >= 0) {
            fields.nulls[n] = std::holds_alternative<std::monostate>(row.at(i));
            fields.values[n] =
                fields.nulls[n] ? 0 : to_datum(row[i], TupleDescAttr(columns, n)->atttypid);
        }
    }
    return pg::call([&] {
        HeapTuple tuple = heap_form_tuple(columns, fields.values, fields.nulls);
        for (const AttrNumber column : attributes) {
            if (const int n = column - 1;
                n >= 0 && !fields.nulls[n] && !TupleDescAttr(columns, n)->attbyval) {
                pfree(DatumGetPointer(fields.values[n]));
            }
        }
        return tuple;
    });
}

void Table::erase(ItemPointerData place) const {
    write(relation_, [&] { CatalogTupleDelete(relation_, &place); });
}

void Table::try_to_erase(ItemPointerData place) const {
    write(relation_, [&] {
        TM_FailureData failure;
        heap_delete(relation_, &place, GetCurrentCommandId(true), InvalidSnapshot, false, &failure,
                    false);
    });
}

// A large capture is many rows, and their copies would otherwise double its memory.
void Table::insert(const Row& row) const {
    HeapTuple tuple = encode(row, nullptr);
    write(relation_, [&] {
        CatalogTupleInsert(relation_, tuple);
        heap_freetuple(tuple);
    });
}

void Table::update(HeapTuple stored, const Row& row) const {
    HeapTuple tuple = encode(row, stored);
    pg::call([&] { CatalogTupleUpdate(relation_, &stored->t_self, tuple); });
}

std::vector<Row> read_rows(const Layout& layout, const Search& search) {
    std::vector<Row> rows;
    with_table(layout, AccessShareLock, search.snapshot, [&](const Table& table) {
        scan(table, shortened(layout, search),
             [&](HeapTuple tuple) { rows.push_back(table.decode(tuple)); });
    });
    return rows;
}

std::vector<Row> take_rows(const Layout& layout, const Search& search) {
    std::vector<Row> rows;
    erase_rows_if(layout, search, [&](const Row& row) {
        rows.push_back(row);
        return true;
    });
    return rows;
}

void erase_rows_if(const Layout& layout, const Search& search,
                   pg::FunctionRef<bool(const Row&)> is_unwanted) {
    with_table(layout, RowExclusiveLock, search.snapshot, [&](const Table& table) {
        scan(table, search, [&](HeapTuple tuple) {
            if (is_unwanted(table.decode(tuple))) {
                search.is_shared ? table.try_to_erase(tuple->t_self) : table.erase(tuple->t_self);
            }
        });
    });
}

void append_row(const Layout& layout, const Row& row) {
    if (const std::optional<Table> table = Table::open(layout, RowExclusiveLock)) {
        table->insert(row);
        table->close();
    }
}

void insert_row(const Layout& layout, const Row& row) {
    with_table(layout, RowExclusiveLock, SnapshotMode::latest,
               [&](const Table& table) { table.insert(row); });
}

void replace_rows(const Layout& layout, const Search& search, const std::vector<Row>& rows) {
    const auto key_of = [&](const Row& row) {
        std::string key;
        for (int i = 1; i < layout.key_columns; ++i) {
            const auto* number = std::get_if<std::int64_t>(&row[i]);
            key += (number != nullptr ? std::to_string(*number) : std::get<std::string>(row[i])) +
                   '\0';
        }
        return key;
    };
    std::map<std::string, const Row*> wanted;
    for (const Row& row : rows) {
        wanted.emplace(key_of(row), &row);
    }
    with_table(layout, RowExclusiveLock, SnapshotMode::latest, [&](const Table& table) {
        scan(table, shortened(layout, search), [&](HeapTuple stored) {
            const Row row = table.decode(stored);
            const auto match = wanted.extract(key_of(row));
            if (match.empty()) {
                table.erase(stored->t_self);
            } else if (*match.mapped() != row) {
                table.update(stored, *match.mapped());
            }
        });
        for (const auto& [key, row] : wanted) {
            table.insert(*row);
        }
    });
}

} // namespace strata::catalog
