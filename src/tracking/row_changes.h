// What the row trigger does.
#pragma once

#include "model/model.h"

namespace strata::tracking {

// Logs that the table has lost one version of a row, gained one, or both.
void note_row(Oid table, TupleTableSlot* old_row, TupleTableSlot* new_row);

} // namespace strata::tracking
