#include "catalog/table.h"

#include "pg/time.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/indexing.h>
#include <catalog/namespace.h>
#include <utils/array.h>
#include <utils/fmgroids.h>
}

namespace strata::catalog {
namespace {

constexpr int kMostColumns = 32;

// Guarded.
Oid find(const char* name) {
    return get_relname_relid(name, get_namespace_oid("strata", true));
}

// Guarded.
Oid require(const char* name) {
    const Oid relid = find(name);
    if (relid == InvalidOid) {
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation \"strata.%s\" does not exist", name),
                errhint("The extension's schema and tables must keep their names."));
    }
    return relid;
}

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
            deconstruct_array(DatumGetArrayTypeP(datum), INT8OID, sizeof(int64), true,
                              TYPALIGN_DOUBLE, &elements, nullptr, &count);
        });
        return std::vector<std::int64_t>(elements, elements + count);
    }
    default:
        return std::int64_t{DatumGetInt64(datum)};
    }
}

Datum to_datum(const Value& value) {
    if (const auto* number = std::get_if<std::int64_t>(&value)) {
        return Int64GetDatum(*number);
    }
    if (const auto* span = std::get_if<core::Span>(&value)) {
        return pg::span_datum(*span);
    }
    if (const auto* string = std::get_if<std::string>(&value)) {
        return pg::call([&] { return CStringGetTextDatum(string->c_str()); });
    }
    const auto& numbers = std::get<std::vector<std::int64_t>>(value);
    std::vector<Datum> elements(numbers.begin(), numbers.end());
    return pg::call([&] {
        return PointerGetDatum(construct_array(elements.data(), static_cast<int>(elements.size()),
                                               INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE));
    });
}

Row deform(Relation table, HeapTuple tuple) {
    TupleDesc columns = RelationGetDescr(table);
    std::array<Datum, kMostColumns> datums{};
    std::array<bool, kMostColumns> nulls{};
    heap_deform_tuple(tuple, columns, datums.data(), nulls.data());
    Row row(columns->natts);
    for (int i = 0; i < columns->natts; ++i) {
        if (!nulls[i]) {
            row[i] = from_datum(datums[i], TupleDescAttr(columns, i)->atttypid);
        }
    }
    return row;
}

HeapTuple form(Relation table, const Row& row) {
    std::array<Datum, kMostColumns> datums{};
    std::array<bool, kMostColumns> nulls{};
    for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
        nulls[i] = std::holds_alternative<std::monostate>(row.at(i));
        datums[i] = nulls[i] ? 0 : to_datum(row[i]);
    }
    return pg::call(
        [&] { return heap_form_tuple(RelationGetDescr(table), datums.data(), nulls.data()); });
}

// Every lock is kept to the end of the transaction, so that a later write never has to wait.
void with_table(const char* name, LOCKMODE lock, SnapshotMode snapshot,
                pg::FunctionRef<void(Relation)> body) {
    Relation table = pg::call([&] {
        Relation opened = table_open(require(name), lock);
        if (RelationGetNumberOfAttributes(opened) > kMostColumns) {
            elog(ERROR, "table \"strata.%s\" has been altered", name);
        }
        return opened;
    });
    pg::with_snapshot(snapshot, [&] { body(table); });
    pg::call([&] {
        table_close(table, NoLock);
        if (lock != AccessShareLock) {
            CommandCounterIncrement();
        }
    });
}

void scan(Relation table, const Search& search, pg::FunctionRef<void(HeapTuple)> visit) {
    Relation index = nullptr;
    SysScanDesc running = pg::call([&] {
        char name[NAMEDATALEN];
        snprintf(name, sizeof(name), "%s_%s", RelationGetRelationName(table), search.index);
        index = index_open(require(name), AccessShareLock);

        ScanKeyData keys[2];
        int count = 0;
        const int16* columns = index->rd_index->indkey.values;
        if (search.relation) {
            ScanKeyInit(&keys[count++], columns[0], BTEqualStrategyNumber, F_OIDEQ,
                        ObjectIdGetDatum(*search.relation));
        }
        if (search.up_to) {
            ScanKeyInit(&keys[count++], columns[1], BTLessEqualStrategyNumber, F_INT8LE,
                        Int64GetDatum(*search.up_to));
        }
        return systable_beginscan_ordered(table, index, GetActiveSnapshot(), count, keys);
    });
    const ScanDirection direction = search.backward ? BackwardScanDirection : ForwardScanDirection;
    for (std::size_t seen = 0; seen < search.limit; ++seen) {
        HeapTuple tuple = pg::call([&] { return systable_getnext_ordered(running, direction); });
        if (tuple == nullptr) {
            break;
        }
        visit(tuple);
    }
    pg::call([&] {
        systable_endscan_ordered(running);
        index_close(index, NoLock);
    });
}

} // namespace

bool is_installed() {
    return !IsBinaryUpgrade && pg::call([] { return find("catalog_models_pkey"); }) != InvalidOid;
}

std::vector<Row> read_rows(const char* table, const Search& search) {
    std::vector<Row> rows;
    with_table(table, AccessShareLock, search.snapshot, [&](Relation opened) {
        scan(opened, search, [&](HeapTuple tuple) { rows.push_back(deform(opened, tuple)); });
    });
    return rows;
}

std::vector<Row> take_rows(const char* table, const Search& search) {
    std::vector<Row> rows;
    with_table(table, RowExclusiveLock, SnapshotMode::latest, [&](Relation opened) {
        scan(opened, search, [&](HeapTuple tuple) {
            rows.push_back(deform(opened, tuple));
            pg::call([&] { CatalogTupleDelete(opened, &tuple->t_self); });
        });
    });
    return rows;
}

void insert_row(const char* table, const Row& row) {
    with_table(table, RowExclusiveLock, SnapshotMode::latest, [&](Relation opened) {
        HeapTuple tuple = form(opened, row);
        pg::call([&] { CatalogTupleInsert(opened, tuple); });
    });
}

void replace_rows(const char* table, int key_columns, Oid relation, const std::vector<Row>& rows) {
    const auto key_of = [&](const Row& row) {
        std::string key;
        for (int i = 1; i < key_columns; ++i) {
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

    with_table(table, RowExclusiveLock, SnapshotMode::latest, [&](Relation opened) {
        scan(opened, {.relation = relation}, [&](HeapTuple stored) {
            const Row row = deform(opened, stored);
            const auto match = wanted.extract(key_of(row));
            if (match.empty()) {
                pg::call([&] { CatalogTupleDelete(opened, &stored->t_self); });
            } else if (*match.mapped() != row) {
                HeapTuple tuple = form(opened, *match.mapped());
                pg::call([&] { CatalogTupleUpdate(opened, &stored->t_self, tuple); });
            }
        });
        for (const auto& [key, row] : wanted) {
            HeapTuple tuple = form(opened, *row);
            pg::call([&] { CatalogTupleInsert(opened, tuple); });
        }
    });
}

} // namespace strata::catalog
