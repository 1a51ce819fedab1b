// The body of a PL/pgSQL function, as its own compiler reads it.
#pragma once

#include "shape/body_statement.h"

namespace strata::shape {

// A guarded body. Adds each of the function's statements and expressions, not yet rewritten. Raises
// an error if what it runs is known only at run time.
void read_plpgsql_body(FuncExpr* call, BodyStatements& statements);

} // namespace strata::shape
