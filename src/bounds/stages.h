// Passing facts back through the stages of a SELECT.
#pragma once

#include "bounds/prover.h"

namespace strata::bounds {

// Takes the facts that hold for the rows that matter in a level's output. Returns facts that hold
// for all the rows of its FROM which those depend on. `outer` are the facts about the levels around
// it.
Facts before_stages(Prover& prover, const shape::Level& level, Facts facts, const Facts& outer);

} // namespace strata::bounds
