#include "query/range_query.h"

#include "model/access.h"
#include "query/stored_query.h"

namespace strata {

RangeQuery::RangeQuery(const Model& model)
    : model_(model), tree_(load_query(*model.definition.stored_query)),
      batchable_(analysis::is_batchable(tree_, *model.time_axis)) {
    assume_owner(model);
}

Query* RangeQuery::bound(Range intervals) const {
    return analysis::bind_range(tree_, *model_.time_axis, intervals);
}

void RangeQuery::run(Range intervals, SnapshotMode snapshot, pg::RowSink sink) const {
    run(
        intervals, snapshot, [](Query*) {}, sink);
}

void RangeQuery::run(Range intervals, SnapshotMode snapshot, pg::FunctionRef<void(Query*)> adapt,
                     pg::RowSink sink) const {
    const TimeAxis& time_axis = *model_.time_axis;
    const int column = time_axis.column - 1;
    const std::int64_t step = batchable_ ? intervals.size() : 1;
    for (IntervalNo first = intervals.first; first < intervals.end; first += step) {
        const Range call{first, first + step};
        const core::TimeKey from = time_axis.grid.key(call.first, time_axis.type);
        const core::TimeKey to = time_axis.grid.key(call.end, time_axis.type);
        pg::with_scratch([&] {
            Query* query = bound(call);
            adapt(query);
            const pg::Statement how{
                .text = model_.definition.query, .snapshot = snapshot, .parallel = true};
            pg::stream(query, how, [&](TupleTableSlot* row) {
                const core::TimeKey time =
                    row->tts_isnull[column] ? core::kDistantFuture
                                            : pg::time_key(row->tts_values[column], time_axis.type);
                if (time < from || time >= to) {
                    refuse_row(row, call);
                }
                return sink(row);
            });
        });
    }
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
