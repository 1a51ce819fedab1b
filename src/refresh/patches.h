// Computing the reached keys, and how their rows differ from the stored ones.
#pragma once

#include "keys/reach.h"
#include "publish/scope.h"

namespace strata {

// For those of the intervals that have keys. `patches` has an empty one for each leaf of the
// intervals, in order. Runs under the active snapshot, and writes to nothing but their spools.
// Returns the intervals that are better built whole.
RangeSet compute_patches(const Model& model, const Split& split, std::vector<KeyedIntervals> keyed,
                         const RangeSet& intervals, std::vector<Patch>& patches);

} // namespace strata
