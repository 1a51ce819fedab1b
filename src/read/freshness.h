// Since when a model has been out of date: what strata.freshness shows.
#pragma once

#include "plan/assessor.h"

namespace strata {

// Members of pg_monitor may, for every model. Others may for those that they can see.
bool may_monitor(Oid relid);
std::vector<Oid> monitored_models();

// The earliest moment of anything that the model, or one upstream of it, does not reflect yet.
// kDistantFuture if there is nothing.
Instant stale_since(Assessor& assessor, Oid relid);

// Whether it has a lag, and has been out of date for longer.
bool is_past_its_lag(Assessor& assessor, Oid relid);

} // namespace strata
