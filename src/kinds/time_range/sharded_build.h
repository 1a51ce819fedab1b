// Building the intervals of a distributed model.
#pragma once

#include "kinds/kind.h"

namespace strata {

// What build_intervals() does for a local one.
bool build_intervals_on_shards(Build& build);

} // namespace strata
