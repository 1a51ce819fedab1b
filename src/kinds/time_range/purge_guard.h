// The purge guard. Sources lose their oldest rows to housekeeping far more often than to
// corrections, so a rebuild that would empty a model's oldest interval is refused until its owner
// decides.
#pragma once

#include "kinds/kind.h"

namespace strata {

// Called once the intervals are computed, and before they are published. A distributed model has
// replaced their rows by then, and gives in `held` those of them that had any.
void guard_against_purge(Build& build, const RangeSet& computed, const RangeSet& uncovered,
                         const std::optional<RangeSet>& held = std::nullopt);

// The same for a chained model, where the carried rows keep a purged interval from coming out
// empty. Called once the rows are compared.
void guard_carried_rows(Build& build);

// Of the intervals that are ready, the one whose rebuild would reveal a purge. Whoever builds in
// batches must build it first. To be called as the model's owner.
std::optional<IntervalNo> interval_to_check_first(const ModelState& state);

} // namespace strata
