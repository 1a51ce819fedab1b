// Running queries as of another time than the transaction's start.
#pragma once

#include "core/calendar.h"
#include "pg/guard.h"

namespace strata::pg {

// Within the body now(), current_date and their kin give that time, wherever they are evaluated: in
// a policy, in a function or in a parallel worker. So does transaction_start(). Without a time, it
// only runs the body.
void with_clock(std::optional<core::Instant> time, Body body);

// A function's cached plans hold the results of its calls of IMMUTABLE functions, which may read
// the clock all the same. From now until the transaction ends, no plan outlasts a change of the
// clock.
void replan_with_clock();

} // namespace strata::pg
