// Marking intervals to be built again.
#pragma once

#include "model/model.h"

namespace strata {

// Returns the number of intervals marked.
std::int64_t restate(Oid relid, std::optional<Instant> from, std::optional<Instant> to,
                     bool discard);

} // namespace strata
