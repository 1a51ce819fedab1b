// Merging changed rows into their groups.
//
// A delta must apply exactly once, where recomputing a key may be repeated. So it takes just the
// rows whose marks the build's snapshot sees and will consume, and adds them to partial aggregates
// that reflect just the marks consumed before. Those come from the cache; or for a group that only
// gains rows, from its stored row; or the group is new. If any group of an interval has none, or
// cannot subtract what it lost, the interval is recomputed by key instead.
#pragma once

#include "keys/partials_cache.h"
#include "refresh/patches.h"

namespace strata {

struct Merged {
    RangeSet intervals;
    RangeSet with_groups; // those in which a changed row belongs to some group

    // Those in which so much has changed that keys are not worth following either.
    RangeSet too_large;
};

// Gives the patcher the rows of those intervals that can be merged.
Merged merge_changes(const Model& model, const Split& split, const Merge& merge,
                     const std::vector<capture::Mark>& marks, const RangeSet& intervals,
                     PartialsCache& cache, Patcher& patcher);

} // namespace strata
