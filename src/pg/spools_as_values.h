// Citus runs the parts of a query that it cannot send whole without the statement's spools.
#pragma once

#include "pg/sql.h"

namespace strata::pg {

// If the tree reads a distributed table, puts a VALUES list in the place of each spool.
void inline_spools_for_citus(Query* query, const Statement& statement);

} // namespace strata::pg
