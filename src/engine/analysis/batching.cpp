// Whether a query with parameters may be called for several intervals at once.
//
// Let Q be the query with its comparisons against $1 and $2 left out. If the call for [a, b) is
// proved to give exactly the rows of Q whose time lies in [a, b), any batching gives the same. That
// takes two proofs: the comparisons drop nothing that those rows depend on, and no other row gets
// out.
#include "engine/analysis/analysis.h"

#include "engine/analysis/demand.h"

namespace strata::analysis {
namespace {

bool drops_nothing_in_range(Query* query, const Frame& frame,
                            const std::vector<Node*>& parameters) {
    Prover prover(query, frame, Parameters::unknown);
    const Trace trace =
        trace_demand(prover, query, {{frame.column, prover.axis().range(frame.type)}});
    return trace.active_parameters.empty() && std::ranges::all_of(parameters, [&](Node* parameter) {
               return trace.idle_parameters.contains(parameter);
           });
}

bool stays_in_range(Query* query, const Frame& frame) {
    Prover prover(query, frame, Parameters::known);
    const Window range = prover.axis().range(frame.type);
    try {
        const Window output = prover.output(query, frame.column);
        return range.is_closed() && output.is_closed() &&
               Axis::at_most(*range.lower, *output.lower) &&
               Axis::at_most(*output.upper, *range.upper);
    } catch (const Budget::Exhausted&) {
        return false;
    }
}

} // namespace

bool is_batchable(Query* query, const Frame& frame) {
    const std::vector<Node*> parameters = find_parameters(as_node(query));
    return parameters.empty() ||
           (drops_nothing_in_range(query, frame, parameters) && stays_in_range(query, frame));
}

} // namespace strata::analysis
