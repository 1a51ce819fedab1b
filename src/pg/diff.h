// The difference between two multisets of rows.
//
// Rows are compared by the bytes of their values, so any type will do, NULL equals NULL, and 1.0
// differs from 1.00. Memory is bounded as a hash join's is.
#pragma once

#include "pg/rows.h"

namespace strata::pg {

// Gives `gone` each stored row that has no fresh twin, and then `come` each fresh row that has no
// stored one. Stored rows may have further columns, which are passed on but not compared. Returns
// false if `gone` asked to stop.
bool diff(Spool fresh, RowSource stored, TupleDesc stored_columns, RowSink gone, RowSink come);

// Gives the sink the first of each set of twins.
void distinct(Spool rows, RowSink sink);

// Whether diff() can take these as its fresh rows without writing both sides out first.
bool diffs_in_memory(Spool fresh);

} // namespace strata::pg
