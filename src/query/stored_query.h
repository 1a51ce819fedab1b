// Storing a parsed query as a view, and loading it back as a tree that can be run.
//
// It is stored as a view so that PostgreSQL binds its names, tracks what it depends on, follows
// renames and dumps it. A view has no parameters, so $1 and $2 are stored as calls of two marker
// functions. The view is security_invoker: to be granted it is to gain nothing.
#pragma once

#include "model/model.h"
#include "pg/sql.h"

namespace strata {

// Makes a view in the model's schema, named for the model and the purpose.
Oid store_query(Oid model, const std::string& purpose, Query* parsed);

// The stored query as SQL, to compare two of them by.
std::string stored_text(Oid view);

// Says that the model's query no longer gives its table's columns, and what to call.
pg::Report need_of_reshape(const Model& model);

// The rest is to be called as the model's owner.

// Refuses a model whose query is gone, is someone else's, or no longer fits its table.
void check_stored_query(const Model& model);

// The query with its views expanded.
Query* load_written_query(Oid view);

// The same, with its simple functions inlined too.
Query* load_query(Oid view);

// Runs a query that gives the model's columns. The planner alters the tree.
pg::Spool rows_of_query(const Model& model, Query* query, SnapshotMode snapshot);

} // namespace strata
