// Citus runs the parts of a query that it cannot send whole without the statement's spools.
#pragma once

#include "pg/rows.h"

namespace strata::pg {

// If the tree reads a distributed table, puts a VALUES list in the place of each spool.
void inline_spools_for_citus(Query* query, const std::vector<NamedSpool>& spools);

} // namespace strata::pg
