// Which rows of each input matter to a range of intervals.
//
// A demand on a query says that only those of its rows matter whose columns lie in given windows.
// It is passed down to the tables on one condition: the rows that meet the demand stay the same,
// whatever becomes of the rows below that do not meet theirs. Other rows may come out wrong, such
// as the sum of half a day, but they stay outside the demand, and the qual that made it drops them.
#pragma once

#include <set>

#include "bounds/prover.h"

namespace strata::bounds {

using Demand = std::map<AttrNumber, Window>;

struct Trace {
    // The demands on each table, and on each level that has window functions: one for each use of
    // the CTE that it is in.
    std::map<const Rel*, std::vector<Demand>> tables;
    std::map<const shape::Level*, std::vector<Demand>> windowed;

    // The parameters in quals that drop no row that matters, and those in quals that may.
    std::set<Node*> idle_parameters;
    std::set<Node*> active_parameters;

    // Whether some demand ended at an expression that is not understood.
    bool met_unknown = false;
};

// Follows a demand on the output of the prover's query. Empty if that exhausts the prover's budget.
// Points into the prover.
Trace trace_demand(Prover& prover, const Demand& demand);

} // namespace strata::bounds
