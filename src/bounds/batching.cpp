// Whether a query with parameters may be called for several intervals at once.
//
// Let Q be the query with its comparisons against $1 and $2 left out. If the call for [a, b) is
// proved to give exactly the rows of Q whose time lies in [a, b), any batching gives the same. That
// takes two proofs: the comparisons drop nothing that those rows depend on, and no other row gets
// out.
#include "bounds/bounds.h"

#include "bounds/demand.h"

namespace strata::bounds {
namespace {

bool drops_nothing_in_range(const Description& query, const TimeAxis& time_axis) {
    Prover prover(query.shape(), time_axis, Parameters::unknown);
    const Trace trace =
        trace_demand(prover, {{time_axis.column, prover.axis().range(time_axis.type)}});
    return trace.active_parameters.empty() &&
           std::ranges::all_of(query.dependencies().parameters, [&](Node* parameter) {
               return trace.idle_parameters.contains(parameter);
           });
}

bool stays_in_range(const Description& query, const TimeAxis& time_axis) {
    Prover prover(query.shape(), time_axis, Parameters::known);
    const Window range = prover.axis().range(time_axis.type);
    try {
        const Window output = prover.output(query.query(), time_axis.column);
        return range.is_closed() && output.is_closed() &&
               Axis::at_most(*range.lower, *output.lower) &&
               Axis::at_most(*output.upper, *range.upper);
    } catch (const Budget::Exhausted&) {
        return false;
    }
}

} // namespace

bool is_batchable(const Description& query, const TimeAxis& time_axis) {
    return !query.has_parameters() ||
           (drops_nothing_in_range(query, time_axis) && stays_in_range(query, time_axis));
}

} // namespace strata::bounds
