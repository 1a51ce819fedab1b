// Which of a build's separate ranges to compute in one call of the query.
#pragma once

#include <functional>

#include "core/ranges.h"

namespace strata::core {

// What the planner expects a call to spend on reading the inputs. A call for several ranges reads
// the gaps between them too.
using ReadingCost = std::function<double(Range)>;

// The intervals, in order, as one set for each call. Ranges share a call where that reads much less
// than calling for each, as when every call would scan a table that has no index.
std::vector<RangeSet> group_into_calls(const RangeSet& intervals, const ReadingCost& cost);

} // namespace strata::core
