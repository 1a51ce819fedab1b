// Cursor models: the query's rows from a floor on, less those that the model already holds.
//
// A refresh has four steps:
//
//  1. Decide how far the floor may rise afterwards. core/floor.h has the rules, and why they hold.
//  2. Read the query's rows from the floor, less the overlap (reader.h).
//  3. Compare them with the stored rows: those in the same span of the cursor or, if the model has
//     a unique key, those with the same keys (unique_key.h). Write the difference.
//  4. Store the new floor, in the transaction that writes the rows.
//
// For example, the floor is 11, and the model holds (10, a) and (11, b). The source gains (11, c)
// and (12, d). The refresh reads b, c and d, finds b stored, and appends c and d. If no other
// transaction is open, the floor becomes 12. Reading a row twice is harmless, so a floor that is
// too low costs only time.
//
// If the source is tracked, its marks tell of rows below the floor, and step 2 reads down to those.
#include "catalog/change_log.h"
#include "kinds/cursor/reader.h"
#include "kinds/cursor/unique_key.h"
#include "kinds/cursor/warnings.h"
#include "kinds/kind.h"
#include "pg/diff.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "query/parse.h"

namespace strata {
namespace {

// A batch of a first load is this large, or half of what is loaded already if that is more, so that
// a source without an index on the cursor is scanned only a few times.
constexpr std::int64_t kFirstLoadRows = 100'000;

// So many rows are compared to see whether a source has started again.
constexpr int kRestartSample = 1'000;

Oid cursor_type(const Model& model) {
    const Oid declared = model.columns().type(*model.definition.cursor_column);
    return pg::call([&] { return getBaseType(declared); });
}

std::vector<core::Writer> writers_now() {
    std::vector<core::Writer> writers;
    for (const pg::OpenTransaction& open : pg::open_transactions()) {
        writers.push_back({open.key, open.began, open.began == core::kDistantPast});
    }
    return writers;
}

core::Floor load_floor(const Model& model) {
    core::Floor floor{model.progress.floor, model.progress.next_floor, {}};
    for (const auto& [transaction, intervals] : model.ledger.awaiting) {
        floor.awaited.insert(transaction);
    }
    return floor;
}

// The awaited transactions reach the ledger when the build's success is recorded.
void store_floor(Build& build, const core::Floor& floor) {
    build.model.progress.floor = floor.value;
    build.model.progress.next_floor = floor.next;
    build.outlook.open.clear();
    for (const core::TransactionKey transaction : floor.awaited) {
        build.outlook.open.emplace(transaction, core::kBeforeAll);
    }
}

// Where this batch of a first load ends. Nothing means that it reads to the end.
CursorValue end_of_batch(const Build& build, const CursorReader& reader, const CursorValue& from) {
    const Model& model = build.model;
    if (!build.options.may_resume || !model.ledger.built.empty()) {
        return std::nullopt;
    }
    const auto loaded = static_cast<std::int64_t>(pg::estimated_rows(model.id()));
    return reader.ahead(from,
                        model.definition.batch_size.value_or(std::max(kFirstLoadRows, loaded / 2)));
}

// The fresh rows that are not among the stored ones, and the stored that are not among the fresh.
Delta difference(const Model& model, pg::Spool fresh, pg::RowSource stored) {
    const Delta delta(model);
    const auto gone = [&](TupleTableSlot* row) {
        delta.removed.put(row);
        return true;
    };
    delta.added.fill(
        [&](pg::RowSink come) { pg::diff(fresh, stored, delta.removed.columns(), gone, come); });
    return delta;
}

// A stored row below `start` may have been made by an earlier query, or joined to rows that have
// changed since. So a new row there is taken only if its cursor has more rows than it had.
pg::Spool without_new_forms(const Model& model, pg::Spool added, pg::Spool unmatched,
                            const CursorValue& start) {
    const std::string cursor = model.columns().quoted(*model.definition.cursor_column);
    const pg::Spool kept(added.columns());
    kept.fill([&](pg::RowSink sink) {
        pg::stream({.text = fmt("SELECT * FROM added WHERE {} >= $1 OR {} IN (SELECT {} FROM added "
                                "EXCEPT ALL SELECT {} FROM unmatched)",
                                cursor, cursor, cursor, cursor),
                    .args = {pg::Arg::parse(cursor_type(model), start)},
                    .tables = {{"added", added}, {"unmatched", unmatched}}},
                   sink);
    });
    return kept;
}

// What to write to a model without a key. It only appends: a stored row stays even if the source
// has deleted or updated it. The exception is the first read of a new query, which may give a
// stored row again in another form. So there, new rows replace unmatched stored rows with the same
// cursor.
Delta appendix(const Model& model, pg::Spool fresh, pg::RowSource stored, bool is_new_query,
               const CursorValue& late_below) {
    Delta delta = difference(model, fresh, stored);
    const pg::Spool unmatched = std::exchange(delta.removed, pg::Spool(delta.removed.columns()));
    if (late_below && (model.definition.query_version > 1 || model.inputs.size() > 1 ||
                       !model.definition.self_contained)) {
        delta.added = without_new_forms(model, delta.added, unmatched, late_below);
    }
    if (is_new_query) {
        const std::string cursor = model.columns().quoted(*model.definition.cursor_column);
        delta.removed.fill([&](pg::RowSink sink) {
            pg::stream({.text = fmt("SELECT * FROM unmatched WHERE {} IN (SELECT {} FROM added)",
                                    cursor, cursor),
                        .tables = {{"unmatched", unmatched}, {"added", delta.added}}},
                       sink);
        });
    }
    unmatched.release();
    return delta;
}

void publish(Build& build, const Delta& delta) {
    if (delta.size() > 0) {
        build.auditor.check(kWhole, delta.added, delta.removed);
        build.publisher.apply({build.model.id(), kWhole}, delta);
    }
}

// If a trigger changed a row on its way in, the next read would not recognize the stored row, and
// would append it again.
void require_stored_as_read(const Model& model, pg::Spool fresh, pg::RowSource stored) {
    if (difference(model, fresh, stored).added.rows() > 0) {
        pg::raise(
            {.code = ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION,
             .message = fmt("a trigger changes the rows that model \"{}\" appends", model.name()),
             .detail = "Rows at the cursor are read again, and would be taken for new ones.",
             .hint = "Make the change in the query, or use a model with a unique_key."});
    }
}

pg::Spool read_rows(const Model& model, const CursorValue& from, const CursorValue& through,
                    SnapshotMode snapshot) {
    const pg::Spool rows(model.columns().row());
    rows.fill([&](pg::RowSink sink) { CursorReader(model).read(from, through, snapshot, sink); });
    if (model.definition.unique_key.empty() || rows.rows() < 2) {
        return rows;
    }
    const pg::Spool newest = newest_by_key(model, rows);
    rows.release();
    return newest;
}

// Compares the newest rows at which the model does not look. A mere sign may as well come from
// deleting rows, and a few rows may differ by an UPDATE, so then the model must lack half of them.
void refuse_if_restarted(const Model& model, const Restart& restart, const CursorValue& start) {
    const CursorReader reader(model);
    const std::string cursor = model.columns().quoted(*model.definition.cursor_column);
    pg::Statement newest = reader.select(std::nullopt, std::nullopt);
    newest.args = {pg::Arg::parse(NUMERICOID, start), pg::Arg::parse(NUMERICOID, restart.through)};
    const std::string type = pg::type_name(cursor_type(model));
    newest.text =
        fmt("SELECT min(c), max(c) FROM (SELECT {} FROM ({}) q WHERE {} < $1::{} AND {} <= $2::{} "
            "ORDER BY 1 DESC LIMIT {}) newest(c)",
            cursor, newest.text, cursor, type, cursor, type, kRestartSample);
    const pg::TextRow span = pg::select_rows(newest).at(0);
    if (!span[0]) {
        return;
    }
    const pg::Spool rows = read_rows(model, span[0], span[1], SnapshotMode::latest);
    const Delta lacked = difference(model, rows, [&](pg::RowSink sink) {
        model.definition.unique_key.empty() ? reader.read_stored(span[0], span[1], sink)
                                            : read_stored_by_key(model, rows, sink);
    });
    if (lacked.added.rows() > 0 && (restart.is_certain || lacked.added.rows() * 2 >= rows.rows())) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("the cursor of model \"{}\" has gone back", model.name()),
             .detail = fmt("The source has new rows below the model's floor, {}. {}",
                           *model.progress.floor, restart.sign),
             .hint =
                 fmt("Make new values exceed the floor, as with setval(), and give such values to "
                     "the rows that were missed. Or reload, which loses the rows that the source "
                     "no longer has: strata.restate({}, discard => true).",
                     pg::regclass_literal(model.id()))});
    }
}

// Where a read must begin so as to take the tracked rows that have come below `start`.
CursorValue start_for_marks(const Model& model, const CursorValue& start) {
    if (!model.ledger.earliest_mark || !start) {
        return start;
    }
    const std::optional<std::int64_t> lowest = core::cursor_at(*model.ledger.earliest_mark);
    const std::optional<core::TimeType> time_type = pg::time_type_of(cursor_type(model));
    const pg::Arg bound = pg::Arg::parse(time_type ? pg::type_oid(*time_type) : NUMERICOID, start);
    if (!lowest) {
        return std::nullopt;
    }
    if (time_type) {
        return *lowest < pg::time_key(bound.value, *time_type)
                   ? pg::value_text(pg::time_datum(*lowest, *time_type), bound.type)
                   : start;
    }
    return pg::select_value(
        {.text = "SELECT least($1, $2)", .args = {bound, {INT8OID, Int64GetDatum(*lowest)}}});
}

// Their floors are below this model's, but not below every row that it takes.
void tell_cursor_readers(const Model& model) {
    for (const catalog::Input& input : catalog::readers_of(model.id())) {
        const auto reader = catalog::find_definition(input.model);
        if (input.tracked && reader && reader->cursor_column) {
            catalog::log_change(input.model, core::mark_for(INT64_MIN), {InvalidOid, false});
        }
    }
}

class Cursor final : public Kind {
public:
    const Traits& traits() const override { return kCursor; }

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

    void choose_defaults(Model& model) const override {
        if (!model.definition.overlap) {
            model.definition.overlap = default_overlap(model);
        }
    }

    // The index that finds the rows to compare a read with.
    void create_indexes(const Model& model) const override {
        const auto column = [&](std::int64_t position) {
            return model.columns().quoted(static_cast<int>(position));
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

    void check_query(const Model& model, const Description& query, bool is_new) const override {
        const catalog::Definition& definition = model.definition;
        const std::vector<shape::Influence> in_output = query.dependencies().among(
            query.origins().of(shape::outputs_of(query.query(), 0)).operations);
        if (const auto unrepeatable =
                std::ranges::find_if(in_output, &shape::Influence::is_unrepeatable);
            unrepeatable != in_output.end() && definition.unique_key.empty()) {
            pg::raise(
                {.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                 .message = fmt("the query's output differs between reads, because of {}",
                                unrepeatable->name),
                 .detail = "Rows at the cursor are read again, and would be taken for new ones.",
                 .hint = "Remove it from the output, or give the model a unique_key."});
        }
        for (const Oid table : query.dependencies().tables) {
            if (!definition.overlap && pg::has_remote_part(table)) {
                pg::raise(
                    {.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                     .message = fmt("input \"{}\" is remote, so the model needs an overlap",
                                    pg::name_of(table)),
                     .detail =
                         "Transactions that are open on another server cannot be seen from here.",
                     .hint = "Say how far behind a row may commit, as in overlap => '5 minutes'."});
            }
        }
        if (is_new) {
            warn_of_late_rows(model, query);
        }
    }

    bool build(Build& build) const override {
        Model& model = build.model;
        catalog::Progress& progress = model.progress;
        const bool reload = !model.ledger.restated.empty();
        const bool from_scratch = reload || (model.ledger.built.empty() && !progress.resume_at);
        const bool is_new_query =
            model.ledger.query_versions.at(0) != model.definition.query_version;
        core::Floor floor = load_floor(model);
        if (from_scratch) {
            floor.value = progress.resume_at = std::nullopt;
        }
        if (from_scratch || is_new_query) {
            floor.next = std::nullopt;
        }

        const CursorReader reader(model);
        const CursorValue highest = progress.resume_at ? std::nullopt : reader.highest(floor.value);
        const CursorValue safe =
            floor.before_scan(reader, highest, writers_now(), pg::transaction_start());

        // While the floor cannot rise, each batch of a first load starts where the one before it
        // ended. The last batch reads from the floor, to take rows that were committed behind them.
        const bool resumes = progress.resume_at && !safe;
        const CursorValue through =
            end_of_batch(build, reader, resumes ? progress.resume_at : floor.value);
        const CursorValue start =
            resumes && through ? progress.resume_at : reader.start_for(floor.value);
        const CursorValue from = through ? start : start_for_marks(model, start);
        const CursorValue late_below = reader.is_below(from, start) ? start : std::nullopt;

        const bool appends = model.definition.unique_key.empty();
        const Instant started_at = pg::clock_now();
        const pg::Spool fresh = read_rows(model, from, through, SnapshotMode::latest);
        build.query_micros = pg::clock_now() - started_at;
        const auto stored = [&](pg::RowSink sink) {
            appends ? reader.read_stored(from, through, sink)
                    : read_stored_by_key(model, fresh, sink);
        };
        if (const auto restart =
                suspect_restart(model, progress.resume_at ? std::nullopt : floor.value, fresh)) {
            refuse_if_restarted(model, *restart, start);
        }
        if (from_scratch) {
            inherit_since(build);
            replace_all(build, fresh);
        } else {
            const Delta delta = appends ? appendix(model, fresh, stored, is_new_query, late_below)
                                        : difference(model, fresh, stored);
            publish(build, delta);
            if (late_below && delta.size() > 0) {
                tell_cursor_readers(model);
            }
        }
        if (appends && !late_below && is_observed(model.id())) {
            require_stored_as_read(model, fresh, stored);
        }

        if (!through) {
            model.ledger.earliest_mark = std::nullopt;
        }
        floor.after_scan(reader, safe, through);
        store_floor(build, floor);
        progress.resume_at = through;
        build.result.is_unfinished = through.has_value();
        return true;
    }

    void expected_rows(const Model& model, Range /*intervals*/, pg::RowSink sink) const override {
        read_rows(model, std::nullopt, std::nullopt, SnapshotMode::unless_reloaded)(sink);
    }

    std::vector<std::string> explain(const Model& model, Range /*intervals*/) const override {
        const CursorReader reader(model);
        const pg::Statement select =
            reader.select(reader.start_for(model.progress.floor), std::nullopt);
        return pg::explain(pg::prepare(select), select);
    }
};

} // namespace

const Kind& cursor_kind() {
    static constexpr Cursor kKind;
    return kKind;
}

} // namespace strata
