// Seeing through simple SQL functions, as the rewriter sees through views.
//
//     SELECT amount * rate(currency) FROM sales
//     SELECT amount * (SELECT rate FROM rates WHERE code = sales.currency LIMIT 1) FROM sales
//
// Bounds and routes can then be found in their bodies, and they read the query's own snapshot. A
// function is simple if its body is one SELECT that calls nothing volatile, and it is neither
// SECURITY DEFINER nor has settings. Any call may be left as it is: dependencies.h looks into
// those.
#pragma once

#include "pg/nodes.h"

namespace strata::shape {

// A copy of a rewritten query with bodies in the place of calls, and the session's time zone in the
// place of current_setting('TimeZone'). A subquery of the clock alone gives way to its expression,
// which can then be a moving bound. Null if there is nothing to replace.
Query* with_functions_inlined(Query* query);

} // namespace strata::shape
