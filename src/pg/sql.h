// Running SQL. Statements go straight to the planner and the executor, because SPI can run neither
// a query tree nor a query whose rows are to be written as they arrive.
#pragma once

#include "core/batches.h"
#include "pg/statement.h"
#include "pg/text.h"

namespace strata::pg {

// The statement's tree, with views expanded and row security applied. Its unqualified names are
// those of pg_catalog, whatever the search path, so that nobody's overload can stand in for one.
Query* prepare(const Statement& statement);
Query* rewrite(Query* query);

// Refuses a tree that the current user could not run for want of a privilege on a table.
void check_privileges(Query* query);

// Locks what the tree would read, apart from the partitions that its conditions rule out, and
// leaves the tree as it is. TRUNCATE empties a table for older snapshots too. So to run several
// statements under one snapshot, call this for each of them before taking it.
void lock_what_is_read(Query* query, const Statement& statement);

// Runs a tree in place of the statement's text. The planner consumes the tree. With
// SnapshotMode::latest, the snapshot is taken once the plan holds all its locks.
void stream(Query* query, const Statement& statement, RowSink sink);

void stream(const Statement& statement, RowSink sink);
void execute(const Statement& statement);

using TextRow = std::vector<std::optional<std::string>>;

// For small results.
std::vector<TextRow> select_rows(const Statement& statement);

// The first column of the first row, if there is one and it is not NULL.
std::optional<std::string> select_value(const Statement& statement);

// What the planner expects of a tree, which it consumes.
core::Estimate estimate(Query* query, const Statement& statement);

void execute_ddl(const std::string& text);

// The same, but the extension's event triggers follow it as they do a user's.
void execute_watched_ddl(const std::string& text);

// Whether the DDL being run is execute_ddl's, which the extension's event triggers let pass.
bool in_own_ddl();

std::vector<std::string> explain(Query* query, const Statement& statement = {});

} // namespace strata::pg
