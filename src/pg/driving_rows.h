// A spool that a query is to be driven from: its rows are distinct, and most of them have partners.
//
// The planner knows only how many rows a spool has. It would guess that a column has 200 values,
// and take the columns for independent. A join on three of them would then seem to give one row,
// and for one row the planner will scan a whole table in a nested loop. So it is told that the rows
// are distinct, and that a join with them gives at least as many.
#pragma once

#include "pg/sql.h"

namespace strata::pg {

// Adds the rows to the statement's tables, and returns SELECT DISTINCT * FROM them. The planner
// makes a plain join of an IN over that, and may then begin with it.
Query* driving_rows(Spool rows, Statement& statement);

} // namespace strata::pg
