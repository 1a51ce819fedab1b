// From a written row to the intervals that it touches.
#pragma once

#include "engine/model.h"

namespace strata::tracking {

// Logs a change to one row, given the call of strata.track_row() in a trigger's WHEN clause. Its
// arguments are the row's table, and then old and new values of time columns.
void note_row(FunctionCallInfo call);

} // namespace strata::tracking
