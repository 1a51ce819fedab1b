// The last step of a build, and the only one that writes. The model's kind audits the patches and
// the whole intervals, and gives them to the publisher. Then the ledger is stored and the plan's
// marks are consumed. Any swap comes last of all.
#pragma once

#include "kinds/kind.h"
#include "refresh/compute.h"

namespace strata {

// `debt` has the reasons to log. Returns false, having changed nothing, if the inputs no longer
// cover the intervals.
bool publish_build(Build& build, const BuildPlan& plan, const Computed& computed,
                   const core::Debt& debt, Instant started_at);

} // namespace strata
