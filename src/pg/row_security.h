// Row security for rows that are a table's but are not in it: past ones, or ones yet to be stored.
#pragma once

#include "pg/rows.h"

namespace strata::pg {

// Gives the sink, in order, the rows that the current user would see if they were in the table.
// They have the table's columns, and may have more after those.
void filter_by_row_security(Oid table, Spool rows, RowSink sink);

} // namespace strata::pg
