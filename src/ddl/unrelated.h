// Letting DDL pass that concerns no model, while somebody has locked the extension's tables.
//
// The event triggers read those tables to learn whether a statement concerns a model, and so would
// make all DDL wait for a LOCK TABLE or a VACUUM FULL of them. The system catalogs give a rougher
// answer: a model, its parts and a tracked source have the extension's triggers, and a stored query
// is a security_invoker view that depends on all that it reads.
#pragma once

#include "pg/guard.h"

namespace strata {

// At the start of a statement: whether the event triggers are to leave it alone.
bool let_pass_if_unrelated(Node* statement);

// At its later events: whether they still are.
bool is_let_pass(const Node* statement);

} // namespace strata
