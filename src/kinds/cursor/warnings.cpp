#include "kinds/cursor/warnings.h"

#include "kinds/cursor/reader.h"
#include "pg/relation.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
}

namespace strata {
namespace {

constexpr const char* kDefaultOverlap = "5 minutes";

// A sequence that the column owns or that its default calls, and that meets the condition. In that,
// "s" is its row of pg_sequence, and $1 and $2 are the column. The row has its name, its last value
// if that may be read, and a number whose upper half is its OID and whose lower half changes at a
// restart. RESTART gives a sequence a new file. A crash, which restarts an unlogged one, resets the
// server's statistics.
std::optional<pg::TextRow> find_sequence(const SourceColumn& column, const char* condition) {
    const std::vector<pg::TextRow> found = pg::select_rows(
        {.text = fmt(
             "SELECT s.seqrelid::regclass, "
             "CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT, USAGE') "
             "THEN pg_sequence_last_value(s.seqrelid) END, "
             "(SELECT s.seqrelid::int8 << 32 | (relfilenode::int8 # CASE relpersistence WHEN 'u' "
             "THEN (extract(epoch FROM stats_reset) * 1000)::int8 & 4294967295 ELSE 0 END) "
             "FROM pg_class, pg_stat_archiver WHERE oid = s.seqrelid) "
             "FROM pg_sequence s WHERE s.seqrelid = ANY (ARRAY("
             "SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND "
             "refclassid = 'pg_class'::regclass AND refobjid = $1 AND refobjsubid = $2 "
             "UNION ALL SELECT d.refobjid FROM pg_attrdef a JOIN pg_depend d "
             "ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid "
             "WHERE d.refclassid = 'pg_class'::regclass AND a.adrelid = $1 AND a.adnum = $2"
             ")) AND {}",
             condition),
         .args = {{OIDOID, column.table}, {INT4OID, Int32GetDatum(column.number)}}});
    return found.empty() ? std::nullopt : std::optional(found.front());
}

void warn_of_cached_sequence(const Model& model, const SourceColumn& column) {
    if (const auto sequence = find_sequence(column, "s.seqcache > 1")) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("sequence {} caches values, so model \"{}\" can miss rows",
                            *sequence->front(), model.name()),
             .detail = "A connection may use a cached value long after higher ones were taken.",
             .hint = fmt("ALTER SEQUENCE {} CACHE 1, or give the model an overlap.",
                         *sequence->front())});
    }
}

void warn_of_descending_sequence(const Model& model, const SourceColumn& column) {
    if (const auto sequence = find_sequence(column, "s.seqincrement < 0")) {
        pg::warn({.code = ERRCODE_WARNING,
                  .message = fmt("sequence {} counts down, so model \"{}\" will miss rows",
                                 *sequence->front(), model.name()),
                  .hint = "Put the column's negation in the query, and make that the cursor."});
    }
}

// A column of a model does not count: that model has had the warning, and this one stays below its
// floor.
bool is_local_time(const SourceColumn& column) {
    return !catalog::is_model(column.table) &&
           pg::time_type_of(pg::column_type(column.table, column.number)) ==
               core::TimeType::wall_clock;
}

void warn_of_local_time(const Model& model, const std::vector<SourceColumn>& columns) {
    if (const auto column = std::ranges::find_if(columns, is_local_time); column != columns.end()) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message =
                 fmt("the cursor of model \"{}\" has no time zone, so the model can miss rows",
                     model.name()),
             .detail =
                 fmt("If writers fill column \"{}\" of \"{}\" in different time zones, rows "
                     "from the more westerly ones arrive below the floor.",
                     pg::column_name(column->table, column->number), pg::name_of(column->table)),
             .hint = "Unless they all use one zone, use a timestamptz column, or give the model an "
                     "overlap that spans their zones: overlap => '26 hours' spans all."});
    }
}

bool is_subscribed(Oid relid) {
    return pg::select_value({.text = "SELECT 1 FROM pg_subscription_rel WHERE srrelid = $1 OR "
                                     "srrelid IN (SELECT relid FROM pg_partition_tree($1))",
                             .args = {{OIDOID, relid}}})
        .has_value();
}

// The rows of such an input are copies, which arrive after the transactions that drew their values
// have ended.
void warn_of_copied_input(const Model& model, Oid input) {
    const bool is_view = pg::relation_kind(input) == RELKIND_MATVIEW;
    if (is_view || is_subscribed(input)) {
        pg::warn({.code = ERRCODE_WARNING,
                  .message = fmt(
                      "input \"{}\" is {}, so model \"{}\" can miss rows", pg::name_of(input),
                      is_view ? "a materialized view" : "filled by a subscription", model.name()),
                  .detail = "A row that commits late at its origin can reach the input after rows "
                            "with a higher cursor.",
                  .hint = "Give the model an overlap, which says how far behind a row may be."});
    }
}

// Whether the query's table has a row at or above the floor, which the query itself filters out.
// The owner may read the table only through a view, and then the answer is no.
bool table_reaches(const SourceColumn& column, const std::string& floor) {
    bool found = false;
    pg::attempt([&] {
        const Oid type = pg::column_type(column.table, column.number);
        found =
            pg::select_value(
                {.text = fmt("SELECT 1 FROM {} WHERE {} >= $1 LIMIT 1", pg::sql_name(column.table),
                             pg::quoted(pg::column_name(column.table, column.number))),
                 .args = {pg::Arg::parse(type, floor)}})
                .has_value();
    });
    return found;
}

// The sequence whose values the column takes as they are.
std::optional<pg::TextRow> feeding_sequence(const SourceColumn& column) {
    return find_sequence(
        column,
        "NOT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = $1 AND adnum = $2 AND "
        "pg_get_expr(adbin, adrelid) <> format('nextval(%L::regclass)', s.seqrelid::regclass))");
}

// The column of a model counts as such, since that model's floor vouches for it.
bool is_stamped(const SourceColumn& column) {
    bool reads_clock = false;
    pg::with_relation(column.table, AccessShareLock, [&](Relation table) {
        reads_clock = column.number > 0 &&
                      contain_mutable_functions(build_column_default(table, column.number));
    });
    return reads_clock || catalog::is_model(column.table);
}

} // namespace

void warn_of_late_rows(const Model& model, const Description& query) {
    const CursorReader reader(model);
    for (const SourceColumn& column : reader.source_columns()) {
        warn_of_cached_sequence(model, column);
    }
    if (const std::optional<SourceColumn> column = reader.copied_column()) {
        warn_of_descending_sequence(model, *column);
    }
    if (model.definition.overlap.value_or(kDefaultOverlap) != kDefaultOverlap) {
        return;
    }
    warn_of_local_time(model, reader.source_columns());
    if (model.definition.overlap) {
        return;
    }
    for (const Oid table : query.dependencies().tables) {
        warn_of_copied_input(model, table);
    }
    if (const std::optional<Oid> upstream = reader.unordered_upstream()) {
        pg::notice(
            {.message =
                 fmt("each refresh of model \"{}\" will read all its query's rows", model.name()),
             .detail = fmt("Model \"{}\" does not get its rows in the order of this cursor.",
                           pg::name_of(*upstream)),
             .hint = "Use an upstream model's own cursor column, or say with overlap how far "
                     "behind a row may turn up."});
    }
}

std::optional<std::string> default_overlap(const Model& model) {
    const bool is_late = pg::time_type_of(model.columns().type(*model.definition.cursor_column)) &&
                         !std::ranges::all_of(CursorReader(model).source_columns(), is_stamped);
    return is_late && !CursorReader(model).unordered_upstream() ? std::optional(kDefaultOverlap)
                                                                : std::nullopt;
}

std::optional<Restart> suspect_restart(Model& model, const CursorValue& floor, pg::Spool fresh) {
    if (pg::time_type_of(model.columns().type(*model.definition.cursor_column))) {
        return std::nullopt;
    }
    const CursorReader reader(model);
    const std::optional<SourceColumn> column = reader.copied_column();
    if (const auto sequence = column ? feeding_sequence(*column) : std::nullopt) {
        const std::string& name = *sequence->at(0);
        const std::optional<std::string>& last = sequence->at(1);
        const std::int64_t file = std::stoll(*sequence->at(2));
        const std::int64_t earlier = std::exchange(model.ledger.sequence_file, file).value_or(file);
        if (floor && last &&
            pg::select_value({.text = "SELECT $1 < $2",
                              .args = {pg::Arg::parse(NUMERICOID, last),
                                       pg::Arg::parse(NUMERICOID, floor)}}) == "t") {
            return Restart{fmt("Sequence {} is at {}.", name, *last), *last, true};
        }
        // It may have passed the floor again since a restart.
        if (floor && earlier != file && earlier >> 32 == file >> 32) {
            return Restart{fmt("Sequence {} has been restarted.", name), *floor};
        }
    }
    // The rows just read nearly always reach the floor, and then no query is needed.
    if (floor && !reader.reaches(fresh, floor) && !(column && table_reaches(*column, *floor)) &&
        reader.ends_below(floor)) {
        return Restart{"The source has no higher value.", *floor};
    }
    return std::nullopt;
}

} // namespace strata
