// The bodies of users' SQL and PL/pgSQL functions, as query trees.
//
// A body is a string whose names are bound when it runs. So it is parsed as it would be then: for
// the types of one call's arguments, with the function's own settings, and as its owner if it is
// SECURITY DEFINER.
#pragma once

#include "shape/body_statement.h"

namespace strata::shape {

// Whether it is a user's function in one of those two languages.
bool has_body(Oid function);

// A call of the function with all its arguments in order, where `node` calls it: by name, or as an
// operator, a cast or an aggregate. Except for a call by name, only the arguments' types are right.
FuncExpr* call_by(Node* node, Oid function);

enum class Sight {
    seen,
    unseen,  // it writes, has dynamic SQL or a cursor, or does not parse
    lacking, // it names something that does not exist
};

// Gives `visit` the rewritten statements, under the function's role and settings, if it can.
Sight with_body(Node* node, Oid function, pg::FunctionRef<void(const BodyStatements&)> visit);

// The rewritten SELECT of an SQL function, if that is all its body and the current user could as
// well run it in the place of the call, which is from call_by(). Its output is not yet cast.
// Nothing for an extension's function, such as time_bucket(), which may be known by its name.
std::optional<BodyStatement> only_statement_of(FuncExpr* call);

} // namespace strata::shape
