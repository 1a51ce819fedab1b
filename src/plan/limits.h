// What one call may be asked to do.
#pragma once

#include "model/model.h"

namespace strata {

// Refuses a time that has not come yet.
void check_until(Instant until);

// Refuses more intervals than strata.max_intervals.
void check_interval_count(const Model& model, const RangeSet& intervals);

} // namespace strata
