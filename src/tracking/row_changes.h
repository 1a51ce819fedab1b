// From a written row to the intervals that it touches.
#pragma once

#include "model/model.h"

namespace strata::tracking {

// Logs that the table has gained or lost this version of a row.
void note_row(Oid table, TupleTableSlot* row);

} // namespace strata::tracking
