// Cursor models: the query's rows from a floor on, less those that the model already holds.
//
// The floor is a value of the cursor below which no row will ever turn up. It cannot simply be the
// highest value seen: T1 draws 10 and stays open, T2 commits 11, a refresh sees 11, T1 commits. So
// a refresh reads the highest value, then notes which transactions are open, and then scans.
// Whoever drew a lower value had begun by then. Once those have ended, one more scan sees all that
// they wrote, and the floor may rise to that value. Nobody waits for anybody.
#include "engine/kinds/cursor_key.h"
#include "engine/kinds/cursor_reader.h"
#include "engine/kinds/kind.h"
#include "engine/publish/diff.h"
#include "engine/stored_query.h"
#include "pg/relation.h"

namespace strata::engine {
namespace {

// A batch of a first load is this large, or half of what is loaded already if that is more, so that
// a source without an index on the cursor is scanned only a few times.
constexpr std::int64_t kFirstLoadRows = 100'000;

// Decides how far the floor may rise after a scan that begins after this call, and leaves in the
// build what a later scan is to wait for.
CursorValue safe_floor(Build& build, const CursorReader& reader) {
    catalog::Progress& progress = build.model.progress;
    const CursorValue highest = progress.resume_at ? std::nullopt : reader.highest(progress.floor);

    core::OpenTransactions open;
    core::OpenTransactions awaited;
    for (const pg::OpenTransaction& transaction : pg::open_transactions()) {
        open.emplace(transaction.key, core::kBeforeAll);
        if (build.model.ledger.awaiting.contains(transaction.key)) {
            awaited.emplace(transaction.key, core::kBeforeAll);
        }
    }

    CursorValue safe =
        awaited.empty() ? std::exchange(progress.next_floor, std::nullopt) : std::nullopt;
    if (awaited.empty() && reader.is_below(safe, highest)) {
        (open.empty() ? safe : progress.next_floor) = highest;
        awaited = open;
    }
    build.outlook.open = awaited;
    return safe;
}

CursorValue end_of_batch(const Build& build, const CursorReader& reader, const CursorValue& from) {
    const Model& model = build.model;
    if (!build.errand.may_resume || !model.ledger.built.empty()) {
        return std::nullopt;
    }
    const auto loaded = static_cast<std::int64_t>(pg::estimated_rows(model.id()));
    return reader.ahead(from,
                        model.definition.batch_size.value_or(std::max(kFirstLoadRows, loaded / 2)));
}

// Adds the fresh rows that are not among the stored ones. If `supersede`, the stored ones that are
// not among the fresh go.
void merge(Build& build, pg::Spool fresh, pg::RowSource stored, bool supersede) {
    const Delta delta(build.model);
    const auto gone = [&](TupleTableSlot* row) {
        if (supersede) {
            delta.removed.put(row);
        }
        return true;
    };
    delta.added.fill(
        [&](pg::RowSink come) { diff(fresh, stored, delta.removed.columns(), gone, come); });
    if (delta.size() > 0) {
        build.auditor.check(kWhole, delta.added, delta.removed);
        build.publication.apply({build.model.id(), kWhole}, delta);
    }
}

pg::Spool read_rows(const Model& model, const CursorValue& from, const CursorValue& through,
                    Sight sight) {
    const pg::Spool rows(pg::columns_of(model.id()));
    rows.fill([&](pg::RowSink sink) { CursorReader(model).read(from, through, sight, sink); });
    if (model.definition.unique_key.empty() || rows.rows() < 2) {
        return rows;
    }
    const pg::Spool newest = newest_by_key(model, rows);
    rows.release();
    return newest;
}

// The sequences behind the cursor's own column if that is plain, else behind any column of an
// input.
void warn_of_cached_sequences(const Model& model, Query* query) {
    const auto* wrapped = static_cast<RangeTblEntry*>(linitial(query->rtable));
    const auto* cursor = static_cast<TargetEntry*>(
        list_nth(wrapped->subquery->targetList, *model.definition.cursor_column - 1));
    for (const analysis::InputUse& input : analysis::find_inputs(query, nullptr)) {
        const bool is_plain = pg::relation_kind(cursor->resorigtbl) != RELKIND_VIEW &&
                              cursor->resorigtbl != InvalidOid;
        if (is_plain && cursor->resorigtbl != input.relid) {
            continue;
        }
        const auto sequence = pg::select_value(
            {.text =
                 "SELECT s.seqrelid::regclass FROM pg_sequence s, pg_depend d "
                 "LEFT JOIN pg_attrdef a ON d.classid = 'pg_attrdef'::regclass AND a.oid = d.objid "
                 "WHERE s.seqcache > 1 AND d.refclassid = 'pg_class'::regclass AND ("
                 "(d.classid = d.refclassid AND d.objid = s.seqrelid AND d.refobjid = $1 AND $2 IN (0, d.refobjsubid)) OR "
                 "(d.refobjid = s.seqrelid AND a.adrelid = $1 AND $2 IN (0, a.adnum)))",
             .args = {{OIDOID, input.relid},
                      {INT4OID, Int32GetDatum(is_plain ? cursor->resorigcol : 0)}}});
        if (sequence) {
            pg::warn(
                {.code = ERRCODE_WARNING,
                 .message = fmt("sequence {} caches values, so model \"{}\" can miss rows",
                                *sequence, model.name()),
                 .detail = "A connection may use a cached value long after higher ones were taken.",
                 .hint =
                     fmt("ALTER SEQUENCE {} CACHE 1, or give the model an overlap.", *sequence)});
        }
    }
}

class Cursor final : public Kind {
public:
    Query* parse(catalog::Definition& definition, const ColumnNames& names) const override {
        Query* query = parse_query(definition.query, std::nullopt);
        TupleDesc columns = output_columns(query);
        if (names.cursor_column) {
            definition.cursor_column = pg::find_column(columns, *names.cursor_column, "the query");
        }
        if (!names.unique_key) {
            return query;
        }
        for (const std::string& name : *names.unique_key) {
            const int position = pg::find_column(columns, name, "the query");
            if (std::count(definition.unique_key.begin(), definition.unique_key.end(), position) ==
                0) {
                definition.unique_key.push_back(position);
            }
        }
        if (definition.unique_key.empty() || definition.unique_key.size() > INDEX_MAX_KEYS) {
            pg::raise(
                {.code = ERRCODE_INVALID_PARAMETER_VALUE,
                 .message = fmt(
                     "unique_key has {}",
                     counted(static_cast<std::int64_t>(definition.unique_key.size()), "column")),
                 .hint = fmt("Name 1 to {} columns, or leave it out to append every row.",
                             INDEX_MAX_KEYS)});
        }
        return query;
    }

    void check_options(catalog::Definition& definition, TupleDesc columns) const override {
        refuse_interval_options(definition);
        const Oid type = TupleDescAttr(columns, *definition.cursor_column - 1)->atttypid;
        if (!is_cursor_type(type)) {
            pg::raise(
                {.code = ERRCODE_DATATYPE_MISMATCH,
                 .message =
                     fmt("cursor column \"{}\" has type {}",
                         pg::column_name(columns, *definition.cursor_column), pg::type_name(type)),
                 .hint =
                     "Use an integer, numeric, date or timestamp column that rises as rows are written."});
        }
        for (const std::int64_t position : definition.unique_key) {
            check_key_column(columns, static_cast<int>(position));
        }
        if (definition.overlap) {
            check_overlap(*definition.overlap, type);
        }
    }

    // The index that finds the rows to compare a read with.
    void equip(const Model& model) const override {
        const auto column = [&](std::int64_t position) {
            return pg::quoted(pg::column_name(model.id(), static_cast<int>(position)));
        };
        std::vector<std::string> key;
        for (const std::int64_t position : model.definition.unique_key) {
            key.push_back(column(position));
        }
        const std::string table = pg::sql_name(model.id());
        pg::execute_ddl(
            key.empty()
                ? fmt("CREATE INDEX ON {} ({})", table, column(*model.definition.cursor_column))
                : fmt("CREATE UNIQUE INDEX ON {} ({}) NULLS NOT DISTINCT", table, join(key, ", ")));
    }

    void check_query(const Model& model, Query* query, bool is_new) const override {
        const catalog::Definition& definition = model.definition;
        const auto unrepeatable =
            definition.unique_key.empty() ? analysis::unrepeatable_output(query) : std::nullopt;
        if (unrepeatable) {
            pg::raise(
                {.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                 .message =
                     fmt("the query's output differs between reads, because of {}", *unrepeatable),
                 .detail = "Rows at the cursor are read again, and would be taken for new ones.",
                 .hint = "Remove it from the output, or give the model a unique_key."});
        }
        for (const analysis::InputUse& input : analysis::find_inputs(query, nullptr)) {
            if (!definition.overlap && pg::has_foreign_part(input.relid)) {
                pg::raise(
                    {.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                     .message = fmt("input \"{}\" is foreign, so the model needs an overlap",
                                    pg::name_of(input.relid)),
                     .detail =
                         "Transactions that are open on another server cannot be seen from here.",
                     .hint = "Say how far behind a row may commit, as in overlap => '5 minutes'."});
            }
        }
        const Oid type = pg::column_type(model.id(), *definition.cursor_column);
        if (is_new && !pg::time_type_of(type)) {
            warn_of_cached_sequences(model, query);
        }
    }

    bool build(Build& build) const override {
        Model& model = build.model;
        catalog::Progress& progress = model.progress;
        const bool reload = !model.ledger.restated.empty();
        if (reload) {
            progress.floor = progress.next_floor = progress.resume_at = std::nullopt;
            model.ledger.awaiting.clear();
        }
        const bool from_scratch = reload || (model.ledger.built.empty() && !progress.resume_at);

        // A load in batches goes on from where it stopped, unless the floor can follow it.
        const CursorReader reader(model);
        const CursorValue safe = safe_floor(build, reader);
        const bool resumes = progress.resume_at && !safe;
        const CursorValue from = resumes ? progress.resume_at : reader.start_for(progress.floor);
        const CursorValue through = end_of_batch(build, reader, resumes ? from : progress.floor);

        const pg::Spool fresh = read_rows(model, from, through, Sight::latest);
        if (from_scratch) {
            inherit_since(build);
            replace_all(build, fresh);
        } else if (!model.definition.unique_key.empty()) {
            merge(
                build, fresh, [&](pg::RowSink sink) { read_stored_by_key(model, fresh, sink); },
                true);
        } else {
            // What a new query makes of the rows from the floor on replaces what the old one made.
            const bool is_new_query =
                model.ledger.query_versions.at(0) != model.definition.query_version;
            merge(
                build, fresh, [&](pg::RowSink sink) { reader.read_stored(from, through, sink); },
                is_new_query);
        }

        if (through && reader.is_below(through, safe)) {
            progress.floor = through;
            progress.next_floor = safe;
            build.outlook.open.clear();
        } else if (safe) {
            progress.floor = safe;
        }
        progress.resume_at = through;
        build.errand.is_unfinished = through.has_value();
        return true;
    }

    bool accumulates() const override { return true; }

    void expected_rows(const Model& model, Range /*intervals*/, pg::RowSink sink) const override {
        read_rows(model, std::nullopt, std::nullopt, Sight::statement)(sink);
    }

    std::vector<std::string> explain(const Model& model, Range /*intervals*/) const override {
        const CursorReader reader(model);
        const pg::Statement select =
            reader.select(reader.start_for(model.progress.floor), std::nullopt);
        return pg::explain(pg::prepare(select), select.args);
    }
};

} // namespace

const Kind& cursor_kind() {
    static constexpr Cursor kKind;
    return kKind;
}

} // namespace strata::engine
