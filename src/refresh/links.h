// Computing what a chained model owes, and following each change on to the intervals after it.
//
// An interval cannot read its predecessor from the table, because a swap waits for the end of the
// build. And which intervals a change reaches shows only as they are computed. So all of them are
// computed first, each from the rows of the one before, and then published like any others.
#pragma once

#include "kinds/kind.h"
#include "refresh/compute.h"

namespace strata {

// Those of the wanted intervals that can be built now, and have a predecessor to be built from.
RangeSet owed_links(const ModelState& state, const RangeSet& wanted);

// compute() for a chained model. Its scope is the owed intervals, and those of `wanted` that their
// changes reach.
Computed compute_links(const ModelState& state, const RangeSet& wanted, BuildResult& result);

} // namespace strata
