// Computing what a chained model owes, and following each change on to the intervals after it.
//
// An interval cannot read its predecessor from the table, because a swap waits for the end of the
// build. And which intervals a change reaches shows only as they are computed. So all of them are
// computed first, each from the rows of the one before, and then published like any others.
#pragma once

#include "kinds/kind.h"

namespace strata {

struct Links {
    pg::Spool rows;
    Scope scope{};       // the owed intervals, and those that their changes reached
    RangeSet outdated{}; // intervals that a change reached, and that are left for later
    std::int64_t query_micros = 0;
};

// Those of the wanted intervals that can be built now, and have a predecessor to be built from.
RangeSet owed_links(const ModelState& state, const RangeSet& wanted);

// As the model's owner. Changes are followed no further than `wanted`.
Links compute_links(const ModelState& state, const RangeSet& wanted, BuildResult& result);

} // namespace strata
