// Measuring work, and ending a query that has done too much of it.
#pragma once

#include "core/experience.h"
#include "pg/guard.h"

struct PlanState;

namespace strata::pg {

// What this backend has spent since it started. Rows count only under a watchdog.
core::Effort effort_so_far();

// While the body runs statements of pg/sql.h, calls `check` every so many steps. It ends the
// statement by raising an error. The statements of functions that those call are not watched, so no
// handler of a user's can catch that error.
void with_watchdog(Body check, Body body);

// A guarded body, for a plan that is about to run.
void watch_plan(PlanState* plan);

} // namespace strata::pg
