// The plans of the queries that a build would run.
#pragma once

#include "model/model.h"

namespace strata {

// Without a range, for what would be built next.
std::vector<std::string> explain(Oid relid, std::optional<Instant> from, std::optional<Instant> to);

} // namespace strata
