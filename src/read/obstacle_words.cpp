#include "read/obstacle_words.h"

#include "core/layers.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "tracking/tracking.h"

namespace strata {
namespace {

constexpr const char* kSplitByHand =
    "Make a model of the part of the query that splits, and a view of the rest.";

std::string influence_in_words(const shape::Obstacle& obstacle) {
    switch (obstacle.influence) {
        using enum shape::Influence::Kind;
    case clock:
        return "the clock, by " + obstacle.name;
    case session:
        return "the current user, schema or database";
    case setting:
        return obstacle.name.empty() ? "a setting" : fmt("the setting \"{}\"", obstacle.name);
    case catalog:
        return "the name of an object, by " + obstacle.name;
    case sequence:
        return "a sequence";
    case sample:
        return "TABLESAMPLE";
    case system_column:
        return "a system column";
    case opaque_function:
        return fmt("the function {}, which cannot be seen into", obstacle.name);
    case volatile_function:
        return "the volatile function " + obstacle.name;
    case transaction:
    case stable_function:
        break;
    }
    return "the stable function " + obstacle.name;
}

Explanation clock_in_words(const shape::Obstacle& obstacle, const Model& model) {
    if (model.time_axis) {
        return {
            fmt("an interval reads {}, and time alone does not rebuild it",
                influence_in_words(obstacle)),
            "The window of a time-range model is its retention: set that, and leave the clock out. For rows that follow the clock, use strata.materialize()."};
    }
    if (pg::relation_kind(obstacle.object) == RELKIND_FOREIGN_TABLE) {
        return {fmt("the rows that {} passes are not looked up in foreign table \"{}\"",
                    obstacle.name, pg::name_of(obstacle.object)),
                "Copy the input into a model, and read that."};
    }
    if (obstacle.object != InvalidOid) {
        return {fmt("the model's owner may not look up the rows of \"{}\" that {} passes",
                    pg::name_of(obstacle.object), obstacle.name),
                "Give the model an owner who may select all its rows."};
    }
    return {fmt("any row may change with {}, which is not just compared with a table's row",
                obstacle.name),
            "Move that expression into a view over the model."};
}

std::string call_to_track(const Model& model, Oid table) {
    const auto input = std::ranges::find(model.inputs, table, &catalog::Input::input);
    const std::string self = pg::regclass_literal(model.id());
    return input->track || model.definition.track
               ? fmt("SELECT strata.set_input({}, {}, track => true)", self,
                     pg::regclass_literal(table))
               : fmt("SELECT strata.alter_model({}, track => true)", self);
}

} // namespace

Explanation in_words(const shape::Obstacle& obstacle, const Model& model) {
    const Oid object = obstacle.object;
    const std::string self = pg::regclass_literal(model.id());
    const auto table = [&] { return pg::name_of(object); };
    const auto function = [&] { return pg::call([&] { return get_func_name(object); }); };

    switch (obstacle.kind) {
        using enum shape::Obstacle::Kind;
    case no_group_by:
        return {"an aggregate has no GROUP BY", kSplitByHand};
    case not_grouped_by_key:
        return {"the key is not grouped by", kSplitByHand};
    case grouping_set_without_key:
        return {"ROLLUP, CUBE or GROUPING SETS has a set without the key", kSplitByHand};
    case unpartitioned_window:
        return {fmt("{}() is not partitioned", function()), kSplitByHand};
    case window_without_key:
        return {fmt("{}() is not partitioned by the key", function()), kSplitByHand};
    case distinct_without_key:
        return {"DISTINCT ON lacks the key", kSplitByHand};
    case limit:
        return {"LIMIT or OFFSET chooses among the rows of all keys", kSplitByHand};

    case no_unique_key:
        return {"the output has no unique key of an input",
                "Add an input's primary key to the output. If it has none, give it one."};
    case key_not_in_output:
        return {"the output lacks what the query groups or partitions by",
                "Add those columns to the output."};
    case key_without_equality:
        return {"the key is an array or a row, or its type has no equality", "Cast it to text."};
    case key_of_many_rows:
        return {"the key is computed from more than one row", kSplitByHand};
    case key_of_whole_row:
        return {"the key comes from a whole row or a system column", kSplitByHand};
    case key_of_no_table:
        return {"the key comes from a function, VALUES or a recursive CTE", kSplitByHand};
    case key_with_several_spellings:
        return {"the key is computed from a value that has several spellings", kSplitByHand};

    case not_in:
        return {"NOT IN depends on every row of its subquery",
                "Write it as NOT EXISTS, which is the same if neither side can be NULL."};
    case uncorrelated_subquery:
        return {"it is read in an uncorrelated subquery", kSplitByHand};
    case no_equality:
        return {fmt("no equality joins it to \"{}\"", table()), kSplitByHand};
    case no_partner_with_time:
        return {"a row need not have a partner with a time", kSplitByHand};
    case read_outside_joins:
        return {
            "it is read where no equality can be followed, such as in a recursive CTE, a policy or a function's argument",
            kSplitByHand};
    case read_in_function:
        return {"it is read inside a function", "Name the table in the query, or in a view."};
    case materialized_view:
        return {"REFRESH MATERIALIZED VIEW does not tell which rows it changes",
                fmt("CALL strata.adopt({})", pg::regclass_literal(object))};
    case too_many_outer_joins:
        return {"the query has too many outer joins and unions", kSplitByHand};
    case too_intricate:
        return {"the query is too intricate to analyse",
                "Make a model of one of its subqueries or CTEs, and read that."};

    case row_security:
        return {fmt("row security applies to \"{}\"", table()),
                "Give the model an owner who sees all its rows, and filter them in the query."};
    case security_barrier:
        return {fmt("\"{}\" is read through a security barrier", table()),
                "Read the table itself."};
    case unreadable_column:
        return {fmt("the model's owner may not select \"{}\" of \"{}\"", obstacle.name, table()),
                fmt("GRANT SELECT ({}) ON {} TO {}", pg::quoted(obstacle.name),
                    pg::sql_name(object), pg::quoted(pg::role_name(GetUserId())))};
    case virtual_column:
        return {fmt("column \"{}\" of \"{}\" is virtual", obstacle.name, table()),
                "Write its expression in the query."};

    case influence:
        if (obstacle.influence == shape::Influence::Kind::clock) {
            return clock_in_words(obstacle, model);
        }
        return {
            fmt("the result depends on {}, and not only on the inputs' rows",
                influence_in_words(obstacle)),
            "With a lag, the query is run again each lag. To spare that, move this into a view over the model."};
    case previous_rows:
        return {"previous_rows() makes each interval depend on all of the one before",
                "To make each rebuild cheap, read a model that sums up each interval."};
    case distributed:
        return {fmt("model \"{}\" is distributed, and its rows stay on the workers", table()),
                model.time_axis
                    ? "A finer grain makes each rebuild cheaper."
                    : "To make each rebuild cheap, use a time-range model with a fine grain."};
    case untracked:
        return {fmt("changes to \"{}\" are not tracked", table()), call_to_track(model, object)};
    case untrackable:
        return {
            fmt("changes to \"{}\" cannot be tracked: {}", table(),
                tracking::obstacle(object).value_or("")),
            "With a lag, the query is run again each lag. To spare that, copy the input into a model, and read that."};
    case tracking_trigger_off:
        return {fmt("a trigger that tracks \"{}\" is disabled or dropped", table()),
                fmt("SELECT strata.refresh({})", self)};
    case no_input:
        return {"the query reads no table that can be tracked", "Name the tables in the query."};
    case before_trigger:
        return {"a BEFORE row trigger can change what the model stores",
                "Make the change in the query, and drop the trigger."};
    case published_by_swap:
        return {"publish is 'swap'", fmt("SELECT strata.alter_model({}, publish => 'auto')", self)};
    case kept_whole:
        return {"upkeep is 'whole'", fmt("SELECT strata.set_upkeep({}, 'auto')", self)};
    case cursor:
        break;
    }
    return {"a cursor model reads all the rows from its floor on",
            "To follow deletions and updates by key, use a tracked full model."};
}

Explanation in_words_without_layers(const shape::Obstacle& obstacle, const Model& model,
                                    LackOfLayers lack) {
    using enum shape::Obstacle::Kind;
    constexpr shape::Obstacle::Kind kCutOff[] = {no_group_by,
                                                 not_grouped_by_key,
                                                 grouping_set_without_key,
                                                 unpartitioned_window,
                                                 window_without_key,
                                                 distinct_without_key,
                                                 limit,
                                                 key_not_in_output,
                                                 key_of_many_rows,
                                                 key_of_no_table,
                                                 uncorrelated_subquery};
    const Explanation plain = in_words(obstacle, model);
    if (std::ranges::count(kCutOff, obstacle.kind) == 0) {
        return plain;
    }
    const auto set_upkeep = [&](const char* upkeep) {
        return fmt("SELECT strata.set_upkeep({}, '{}')", pg::regclass_literal(model.id()), upkeep);
    };
    if (!core::allows_layers(model.definition.upkeep)) {
        return {plain.what + ", and upkeep is 'flat'", set_upkeep("auto")};
    }
    if (lack == LackOfLayers::unfilled) {
        return {plain.what + ", and no layer is filled yet", "Ask again after the next build."};
    }
    if (lack == LackOfLayers::failed) {
        return {plain.what + ", and a layer has failed", "Mend the error that strata.log gives."};
    }
    return core::parse_upkeep(model.definition.upkeep) == core::Upkeep::finest
               ? plain
               : Explanation{plain.what + ", and no layer has paid so far", set_upkeep("finest")};
}

} // namespace strata
