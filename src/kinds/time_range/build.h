// Building a time-range model's intervals: from calls of its query to its partitions.
#pragma once

#include "kinds/kind.h"

namespace strata {

// Kind::build() for a time-range model.
bool build_intervals(Build& build);

// For a build whose inputs no longer cover intervals that it has already written.
[[noreturn]] void refuse_moved_frontier(const Model& model);

} // namespace strata
