// The state that work runs under: role, settings, snapshot, transaction.
//
// Each function sets something, runs a body and puts it back. After an error, the abort of the
// transaction or subtransaction puts it back.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Which commits a read sees.
enum class SnapshotMode {
    latest,    // all so far: for whoever has just taken a lock and is about to write
    statement, // those that the calling statement sees: for readers

    // Like `statement`. But TRUNCATE, and a rewrite, empty a table for older snapshots too. If that
    // has happened to a table that a query reads, the query runs as with `latest`, unless
    // the transaction keeps one snapshot throughout.
    unless_reloaded,
};

void with_snapshot(SnapshotMode snapshot, Body body);

using Settings = std::vector<std::pair<const char*, std::string>>;

void with_settings(const Settings& settings, Body body);

// As the role, in a security-restricted operation, as REFRESH MATERIALIZED VIEW runs.
void as_role(Oid role, const Settings& settings, Body body);

// The settings of the innermost as_role(); none outside it.
Settings settings_of_role();

// Lets a table's owner see and write all its rows despite FORCE ROW LEVEL SECURITY.
void without_forced_row_security(Body body);

// The schemas that names resolve in now, as a value for search_path that lets neither they nor the
// temporary schema hide anything in pg_catalog.
std::string effective_search_path();

// Refuses a standby, a read-only transaction, and a call from within a refresh.
void require_writable(const char* function);

// Refuses REPEATABLE READ and SERIALIZABLE.
void require_read_committed(const char* function);

// For a background worker, which has no statement to run in: begins a transaction, runs the body,
// commits, and frees the body's memory. The body may use with_transaction_control().
void with_own_transaction(Body body);

// For a procedure that may commit: runs the body, within which commit() may be called.
void with_transaction_control(Body body);
void commit();

// Whether the caller is in a transaction block, and so may go on working once the extension has
// returned. The subtransactions within with_transaction_control() are no such block.
bool in_callers_block();

// Waits, and answers a cancel.
void pause(int milliseconds);

} // namespace strata::pg
