#include "kinds/cursor/warnings.h"

#include "kinds/cursor/reader.h"
#include "model/lasting_warning.h"
#include "pg/relation.h"

namespace strata {
namespace {

// A sequence that the column owns or that its default calls, and that meets the condition. In that,
// "s" is its row of pg_sequence, $1 and $2 are the column, and $3 is the value.
std::optional<std::string> find_sequence(const SourceColumn& column, const char* condition,
                                         const CursorValue& value = std::nullopt) {
    return pg::select_value(
        {.text = fmt("SELECT s.seqrelid::regclass FROM pg_sequence s WHERE s.seqrelid = ANY (ARRAY("
                     "SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND "
                     "refclassid = 'pg_class'::regclass AND refobjid = $1 AND refobjsubid = $2 "
                     "UNION ALL SELECT d.refobjid FROM pg_attrdef a JOIN pg_depend d "
                     "ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid "
                     "WHERE d.refclassid = 'pg_class'::regclass AND a.adrelid = $1 AND a.adnum = $2"
                     ")) AND {}",
                     condition),
         .args = {{OIDOID, column.table},
                  {INT4OID, Int32GetDatum(column.number)},
                  pg::Arg::parse(NUMERICOID, value)}});
}

void warn_of_cached_sequence(const Model& model, const SourceColumn& column) {
    if (const auto sequence = find_sequence(column, "s.seqcache > 1")) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("sequence {} caches values, so model \"{}\" can miss rows", *sequence,
                            model.name()),
             .detail = "A connection may use a cached value long after higher ones were taken.",
             .hint = fmt("ALTER SEQUENCE {} CACHE 1, or give the model an overlap.", *sequence)});
    }
}

void warn_of_descending_sequence(const Model& model, const SourceColumn& column) {
    if (const auto sequence = find_sequence(column, "s.seqincrement < 0")) {
        pg::warn({.code = ERRCODE_WARNING,
                  .message = fmt("sequence {} counts down, so model \"{}\" will miss rows",
                                 *sequence, model.name()),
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

// The sequence whose values the column takes as they are, if it last gave one below the floor. That
// shows a restart even while the old rows remain.
std::optional<std::string> sequence_below(const SourceColumn& column, const std::string& floor) {
    return find_sequence(
        column,
        "CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT, USAGE') "
        "THEN pg_sequence_last_value(s.seqrelid) < $3 END AND "
        "NOT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = $1 AND adnum = $2 AND "
        "pg_get_expr(adbin, adrelid) <> format('nextval(%L::regclass)', s.seqrelid::regclass))",
        floor);
}

} // namespace

void warn_of_late_rows(const Model& model, Query* query) {
    const CursorReader reader(model);
    for (const SourceColumn& column : reader.source_columns()) {
        warn_of_cached_sequence(model, column);
    }
    if (const std::optional<SourceColumn> column = reader.copied_column()) {
        warn_of_descending_sequence(model, *column);
    }
    if (model.definition.overlap) {
        return;
    }
    warn_of_local_time(model, reader.source_columns());
    for (const analysis::InputUse& input : analysis::find_inputs(query, nullptr)) {
        warn_of_copied_input(model, input.relid);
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

void warn_if_cursor_went_back(const Model& model, const std::string& floor, pg::Spool fresh) {
    const CursorReader reader(model);
    const std::optional<SourceColumn> column = reader.copied_column();
    const bool is_number = !pg::time_type_of(model.columns().type(*model.definition.cursor_column));
    const auto sequence = column && is_number ? sequence_below(*column, floor) : std::nullopt;

    // The rows just read nearly always reach the floor, and then no query is needed.
    const auto source_is_below = [&] {
        return !reader.reaches(fresh, floor) && !(column && table_reaches(*column, floor)) &&
               reader.ends_below(floor);
    };
    if (!sequence && !source_is_below()) {
        return;
    }
    warn_and_log_once(
        model,
        {.code = ERRCODE_WARNING,
         .message = fmt("the cursor of model \"{}\" has gone back, so the model can miss rows",
                        model.name()),
         .detail = fmt("{} is below the model's floor, {}, under which it does not look for rows.",
                       sequence ? fmt("The last value of sequence {}", *sequence)
                                : "The source's highest value",
                       floor),
         .hint = fmt("Make new values exceed the floor, as with setval(), and give such values to "
                     "the rows that were missed. Or reload, which loses the rows that the source "
                     "no longer has: strata.restate({}, discard => true).",
                     pg::regclass_literal(model.id()))});
}

} // namespace strata
