// Parsed statements and plans that a backend keeps from one build to the next. For a small change,
// making them again would take longer than running them.
//
// PostgreSQL's plan cache needs a statement's text, and most of a build's statements are trees. So
// a plan is found by its tree, which has today's views and policies in it. As in that cache, the
// relations are locked first, and a message about any of them drops the entry. So does a table's
// growing or shrinking to another power of two.
//
// What could go stale without a message is never kept: a plan that expands partitions or children
// (pg/moment.h), and one with a user's function, which may be labelled IMMUTABLE and yet read a
// table. Nor is a parsed statement with row security, or with a literal.
#pragma once

#include "pg/statement.h"

struct PlannedStmt;

namespace strata::pg {

// Outside of such a body, nothing is kept or looked up.
void with_kept_trees(Body body);

// These return a copy of what is kept, or else what `make` returns.
Query* kept_query(const Statement& statement, FunctionRef<Query*()> make);
PlannedStmt* kept_plan(Query* query, const Statement& statement, FunctionRef<PlannedStmt*()> make);

// What the planner is told of a spool's rows. It is rounded, so that a plan serves like changes.
double planned_rows(Spool rows);

} // namespace strata::pg
