// The rows that a moving bound has passed (query/passage.h), as the changed rows of a build.
#pragma once

#include "keys/reach.h"
#include "refresh/plan_build.h"

namespace strata {

// Whether a delta can take them all.
bool merges_crossings(const BuildPlan& plan);

// For a delta, as added rows. Their effect at the new time, less that at the old, is the change.
// Nothing if they are too many.
std::optional<Changes> load_crossings(const BuildPlan& plan);

// For keys: adds them to the captured rows.
void add_crossings(const BuildPlan& plan, CapturedRows& captured);

} // namespace strata
