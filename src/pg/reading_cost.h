// What the planner expects a query to spend on reading its tables.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// The cost of the plan's scans, without the joins, sorts and aggregates above them. The planner
// consumes the tree.
double reading_cost(Query* query);

} // namespace strata::pg
