// Merging changed rows into their groups.
//
// A delta must apply exactly once, where recomputing a key may be repeated. So it takes just the
// rows whose marks the build's snapshot sees and will consume, and adds them to partial aggregates
// that reflect just the marks consumed before. Those come from the cache; or for a group that only
// gains rows, from its stored row; or the group is new. If any group of an interval has none, or
// cannot subtract what it lost, the interval is recomputed by key instead.
#pragma once

#include "refresh/patches.h"

namespace strata {

// Gives the patcher the rows of those of the input's planned deltas that can be merged.
void merge_changes(const BuildPlan& plan, Oid input, PartialsCache& cache, Patcher& patcher,
                   Merged& merged);

// The plan of the query that merging would run on the input's changed rows. Empty if it would not.
std::vector<std::string> explain_delta(const BuildPlan& plan, Oid input);

} // namespace strata
