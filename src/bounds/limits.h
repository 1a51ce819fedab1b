// Writing conditions that keep a value within some stretches.
#pragma once

#include "bounds/bounds.h"

namespace strata::bounds {

// What a range that has no upper end does with the value 'infinity'.
enum class Infinity { admitted, excluded };

// A condition that a time, or an integer, lies in one of the ranges of keys, or null if that
// excludes nothing. An index or partition pruning can use the outermost two ends.
Node* make_limits(Node* value, const core::RangeSet& keys, Infinity infinity);

// A condition that a value of the time column lies in one of the intervals.
Node* make_limits(Node* value, const TimeAxis& time_axis, const core::RangeSet& intervals);

} // namespace strata::bounds
