// Setting a model's lag. run/worker.h keeps it.
#pragma once

#include "model/model.h"

namespace strata {

// Nothing clears it.
void set_lag(Oid relid, std::optional<core::Span> lag);

} // namespace strata
