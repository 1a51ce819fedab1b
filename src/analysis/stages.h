// The stages of a query at which one row's result depends on other rows.
#pragma once

#include "analysis/prover.h"

namespace strata::analysis {

// Each takes the facts that hold for the rows that matter after a stage, and returns facts that
// hold for all the rows which those depend on. `outer` are the facts about the queries around.
Facts before_distinct(Prover& prover, Query* query, const Facts& after, const Facts& outer);
Facts before_windows(Prover& prover, Query* query, const Facts& after, const Facts& outer);
Facts before_grouping(Prover& prover, Query* query, const Facts& after, const Facts& outer);

} // namespace strata::analysis
