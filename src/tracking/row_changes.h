// What the row trigger does.
#pragma once

#include "model/model.h"

namespace strata::tracking {

// Logs that the table has lost one version of a row, gained one, or both.
void note_row(Oid table, TupleTableSlot* old_row, TupleTableSlot* new_row);

// For a trigger of the extension's that no model accounts for. Warns once in a transaction.
void warn_of_lost_model(Oid table);

} // namespace strata::tracking
