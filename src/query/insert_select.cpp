#include "query/insert_select.h"

#include "pg/relation.h"
#include "pg/remote.h"
#include "query/range_query.h"
#include "query/stored_query.h"
#include "shape/edits.h"
#include "storage/partitions.h"
#include "storage/write_guard.h"

namespace strata {
namespace {

// The OFFSET 0 under the filter on the output would make Citus collect the rows on the coordinator.
Query* without_fence(const RangeQuery& query, Query* bound) {
    if (!query.description().has_parameters()) {
        shape::entry_at(bound, 1)->subquery->limitOffset = nullptr;
    }
    return bound;
}

// A row outside the range would land unnoticed in another interval. It gets NULL for its time
// instead, and then no partition takes it.
std::string checked_columns(const Model& model, Range intervals) {
    std::vector<std::string> values;
    for (int position = 1; position <= model.columns().count(); ++position) {
        values.push_back(model.columns().quoted(position));
    }
    std::string& time = values.at(model.time_axis->column - 1);
    time = fmt("CASE WHEN {} >= {} AND {} < {} THEN {} END", time,
               boundary_literal(*model.time_axis, intervals.first), time,
               boundary_literal(*model.time_axis, intervals.end), time);
    return join(values, ", ");
}

// The stored view only stands in for the tree while the statement is parsed.
Query* insert_from(const Model& model, const std::string& values, Query* rows) {
    const std::string columns = model.columns().list();
    Query* insert = pg::prepare(
        {.text = fmt("INSERT INTO {} ({}) SELECT {} FROM (SELECT * FROM {}) AS fresh ({})",
                     pg::sql_name(model.id()), columns, values,
                     pg::sql_name(*model.definition.stored_query), columns)});
    Query* select = llast_node(RangeTblEntry, insert->rtable)->subquery;
    shape::entry_at(select, 1)->subquery = rows;
    return insert;
}

// Citus refuses a row whose distribution column is NULL if it has to route it. On a statement that
// it sends whole, it silently puts a filter instead. Only an outer join can make such a row there.
void refuse_null_keys(const Model& model, Query* rows) {
    const auto is_outer_join = [](Node* node) {
        return IsA(node, JoinExpr) && castNode(JoinExpr, node)->jointype != JOIN_INNER;
    };
    if (pg::find_nodes(pg::as_node(rows), pg::Depth::all_queries, is_outer_join).empty()) {
        return;
    }
    const int key = model.columns().position(*pg::distribution_column(model.id()));
    Query* probe = pg::prepare(
        {.text = fmt("SELECT true FROM (SELECT * FROM {}) AS fresh ({}) WHERE {} IS NULL LIMIT 1",
                     pg::sql_name(*model.definition.stored_query), model.columns().list(),
                     model.columns().quoted(key))});
    shape::entry_at(probe, 1)->subquery = pg::call([&] { return shape::copy_of(rows); });
    bool found = false;
    pg::stream(probe, {.text = model.definition.query},
               [&](TupleTableSlot*) { return found = true; });
    if (found) {
        pg::raise({.code = ERRCODE_NULL_VALUE_NOT_ALLOWED,
                   .message = fmt("the query of model \"{}\" returned NULL in \"{}\", which it is "
                                  "distributed by",
                                  model.name(), model.columns().name(key)),
                   .hint = "Take that column from the side of the outer join that is never NULL, "
                           "or give it a value with coalesce()."});
    }
}

void run_insert(const Model& model, const std::string& values, Query* rows) {
    pg::with_scratch([&] {
        refuse_null_keys(model, rows);
        with_writes_to_shards([&] {
            pg::stream(insert_from(model, values, rows), {.text = model.definition.query},
                       [](TupleTableSlot*) { return true; });
        });
    });
}

// An error is looked into in two ways, both as in RangeQuery. If the query may have computed stray
// rows, it is tried without the limits that made them. If a row may have been outside the range,
// running the query here says which.
void insert_call(const Model& model, const RangeQuery& query, Range intervals) {
    const TimeAxis& time_axis = *model.time_axis;
    const bounds::BoundQuery bound = bounds::bind_ranges(query.description(), time_axis, intervals);
    const bool is_filtered = !query.description().has_parameters();
    const std::string values =
        is_filtered ? model.columns().list() : checked_columns(model, intervals);
    const auto insert = [&] { run_insert(model, values, without_fence(query, bound.query)); };
    if (is_filtered && !bound.has_stray_rows) {
        insert();
        return;
    }
    const std::optional<pg::Report> error = pg::attempt(insert);
    if (!error) {
        return;
    }
    if (is_filtered && ERRCODE_TO_CATEGORY(error->code) != ERRCODE_CONNECTION_EXCEPTION) {
        run_insert(model, values, bounds::filter_output(query.description(), time_axis, intervals));
        return;
    }
    if (ERRCODE_TO_CATEGORY(error->code) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
        error->code == ERRCODE_NULL_VALUE_NOT_ALLOWED) {
        query.run(intervals, SnapshotMode::latest, [](TupleTableSlot*) { return true; });
    }
    pg::raise(*error);
}

} // namespace

Query* insert_statement(const Model& model, Range intervals) {
    if (!model.time_axis) {
        return insert_from(model, "*", load_query(*model.definition.stored_query));
    }
    const RangeQuery query(model);
    const Range call = query.is_batchable() ? intervals : core::only(intervals.first);
    return insert_from(model,
                       query.description().has_parameters() ? checked_columns(model, call) : "*",
                       without_fence(query, query.bound(call)));
}

void insert_query_rows(const Model& model, Range intervals) {
    if (!model.time_axis) {
        run_insert(model, "*", load_query(*model.definition.stored_query));
        return;
    }
    const RangeQuery query(model);
    const std::int64_t step = query.is_batchable() ? intervals.size() : 1;
    for (IntervalNo first = intervals.first; first < intervals.end; first += step) {
        pg::with_scratch([&] { insert_call(model, query, {first, first + step}); });
    }
}

} // namespace strata
