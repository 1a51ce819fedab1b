// A session's temporary table may inherit from a permanent one. Only that session sees its rows.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Runs the body with such children left out of the queries that it plans, as in any other session.
void without_temporary_children(Body body);

} // namespace strata::pg
