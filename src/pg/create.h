// Creating relations below SQL, on behalf of a table and for its owner.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// A security_invoker view of an analyzed query, in the table's schema.
Oid create_view_beside(Oid table, const std::string& name, TupleDesc columns, Query* query);

// Turns built-in types of a view's columns into other built-in types, which no SQL command can. No
// view may depend on it, and its query must be replaced in the same transaction.
void retype_view(Oid view, TupleDesc columns);

// An empty table with the same columns, constraints, schema and tablespace, and no index. It takes
// no right to the schema: an owner who has none may still add rows, and so partitions for them.
Oid create_table_like(Oid table, const std::string& name);

// Marks a new table as the transient copy of another, as a table rewrite does, so that logical
// decoding passes over its rows. create_table_like() hands the mark on. InvalidOid removes it.
void mark_as_rewrite_of(Oid table, Oid original);

} // namespace strata::pg
