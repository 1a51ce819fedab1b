#include "query/range_query.h"

#include "core/calls.h"
#include "model/access.h"
#include "pg/reading_cost.h"
#include "query/previous_rows.h"
#include "storage/partitions.h"

namespace strata {

RangeQuery::RangeQuery(const Model& model)
    : model_(model), description_(description_of(model.definition)),
      batchable_(!model.ledger.is_chained && bounds::is_batchable(description_, *model.time_axis)) {
    assume_owner(model);
}

Query* RangeQuery::bound(const RangeSet& intervals) const {
    return bounds::bind_ranges(description_, *model_.time_axis, intervals).query;
}

std::vector<RangeSet> RangeQuery::calls(const RangeSet& intervals) const {
    if (!batchable_) {
        return {intervals.ranges().begin(), intervals.ranges().end()};
    }
    return core::group_into_calls(intervals, [&](Range call) {
        double cost = 0;
        pg::with_scratch([&] { cost = pg::reading_cost(bound(call)); });
        return cost;
    });
}

void RangeQuery::run(const RangeSet& intervals, SnapshotMode snapshot, pg::RowSink sink) const {
    run(
        intervals, snapshot, [](Query*) {}, sink);
}

void RangeQuery::run(const RangeSet& intervals, SnapshotMode snapshot, Adapter adapt,
                     pg::RowSink sink) const {
    for (const RangeSet& call : calls(intervals)) {
        run_call(call, snapshot, adapt, sink);
    }
}

void RangeQuery::run_call(const RangeSet& call, SnapshotMode snapshot, Adapter adapt,
                          pg::RowSink sink) const {
    if (batchable_) {
        run_batch(call, snapshot, adapt, sink);
        return;
    }
    for (const Range range : call.ranges()) {
        for (IntervalNo n = range.first; n < range.end; ++n) {
            if (model_.ledger.is_chained) {
                pg::with_scratch(
                    [&] { run_after(stored_before(n, snapshot), n, snapshot, adapt, sink); });
            } else {
                run_batch(core::only(n), snapshot, adapt, sink);
            }
        }
    }
}

void RangeQuery::run_after(pg::Spool previous, IntervalNo interval, SnapshotMode snapshot,
                           Adapter adapt, pg::RowSink sink) const {
    RangeQuery call = *this;
    call.provide(kPreviousRows, previous);
    const auto adapt_further = [&](Query* tree) {
        substitute_previous_rows(model_, tree, previous);
        adapt(tree);
    };
    call.run_batch(core::only(interval), snapshot, adapt_further, sink);
}

pg::Spool RangeQuery::stored_before(IntervalNo interval, SnapshotMode snapshot) const {
    const pg::Spool rows(model_.columns().row());
    if (model_.ledger.built.contains(interval - 1)) {
        rows.fill([&](pg::RowSink sink) {
            read_stored(model_, core::only(interval - 1), snapshot, sink);
        });
    }
    return rows;
}

// A stray row can raise an error that the query as written would not. So where there may be such
// rows, an error counts only if it comes again without the limits that made them.
void RangeQuery::run_batch(const RangeSet& intervals, SnapshotMode snapshot, Adapter adapt,
                           pg::RowSink sink) const {
    const TimeAxis& time_axis = *model_.time_axis;
    pg::with_scratch([&] {
        const bounds::BoundQuery limited = bounds::bind_ranges(description_, time_axis, intervals);
        if (!limited.has_stray_rows) {
            execute(limited.query, intervals.hull(), snapshot, adapt, sink);
            return;
        }
        const pg::Spool rows(model_.columns().row());
        const std::optional<pg::Report> error = pg::attempt([&] {
            rows.fill([&](pg::RowSink keep) {
                execute(limited.query, intervals.hull(), snapshot, adapt, keep);
            });
        });
        if (!error) {
            rows(sink);
            return;
        }
        rows.release();
        if (description_.has_parameters()) {
            for (const Range range : intervals.ranges()) {
                run_batch(range, snapshot, adapt, sink);
            }
        } else {
            execute(bounds::filter_output(description_, time_axis, intervals), intervals.hull(),
                    snapshot, adapt, sink);
        }
    });
}

void RangeQuery::execute(Query* query, Range hull, SnapshotMode snapshot, Adapter adapt,
                         pg::RowSink sink) const {
    const TimeAxis& time_axis = *model_.time_axis;
    const int column = time_axis.column - 1;
    const core::TimeKey from = time_axis.grid.key(hull.first, time_axis.type);
    const core::TimeKey to = time_axis.grid.key(hull.end, time_axis.type);
    adapt(query);
    const pg::Statement how{
        .text = model_.definition.query, .tables = tables_, .snapshot = snapshot, .parallel = true};
    pg::stream(query, how, [&](TupleTableSlot* row) {
        const core::TimeKey time = row->tts_isnull[column]
                                       ? core::kDistantFuture
                                       : pg::time_key(row->tts_values[column], time_axis.type);
        if (time < from || time >= to) {
            refuse_row(row, hull);
        }
        return sink(row);
    });
}

void RangeQuery::refuse_row(TupleTableSlot* row, Range intervals) const {
    const TimeAxis& time_axis = *model_.time_axis;
    const std::string name = model_.columns().name(time_axis.column);
    const std::string value =
        row->tts_isnull[time_axis.column - 1]
            ? "NULL"
            : pg::value_text(row->tts_values[time_axis.column - 1], pg::type_oid(time_axis.type));
    pg::raise(
        {.code = ERRCODE_CHECK_VIOLATION,
         .message =
             fmt("the query of model \"{}\" returned a row outside the range it was called for",
                 model_.name()),
         .detail = fmt("Its \"{}\" is {}, and the range is {}.", name, value,
                       pg::describe(time_axis.grid.period(intervals), model_.zone())),
         .hint = fmt("Check that the query has a filter such as \"time >= $1 AND time < $2\", and "
                     "that it buckets by the model's grain ({}) in the model's time zone ({}).",
                     pg::describe(time_axis.grid.grain()), model_.definition.time_zone)});
}

} // namespace strata
