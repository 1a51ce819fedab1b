// `run`: refreshing batch by batch, each in a transaction of its own.
#pragma once

#include "run/model_run.h"

namespace strata {

// The model and those that it reads; or else every model that is due and that the caller may
// refresh. Goes on after a failure, and raises it at the end.
void run(std::optional<Oid> target, Instant until);

// Just these models, in this order, and then the retention of the one with the lag. Returns the
// failures.
std::vector<RunError> run_for_worker(const std::vector<Oid>& models, Oid lagging);

} // namespace strata
