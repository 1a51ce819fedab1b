// Declaring from when and up to when a source is complete.
#pragma once

#include "model/model.h"

namespace strata {

void set_frontier(Oid source, std::optional<Instant> since, std::optional<Instant> upper);

} // namespace strata
