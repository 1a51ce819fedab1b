// Marking intervals to be built again.
#pragma once

#include "model/model.h"

namespace strata {

// Returns the number of intervals marked.
std::int64_t restate(Oid relid, std::optional<Instant> from, std::optional<Instant> to,
                     bool discard);

// The intervals that hold any part of a user's range; all of them if it has no ends. Refuses a
// range that is backward or empty, and any range for a model without a time column.
Range intervals_in(const Model& model, std::optional<Instant> from, std::optional<Instant> to);

} // namespace strata
