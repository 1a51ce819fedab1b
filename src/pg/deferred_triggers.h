// Deferrable constraints on a table that is written as its owner.
//
// A trigger that is put off until commit would run as whoever commits, so PostgreSQL refuses to
// defer one in a security-restricted operation. SET CONSTRAINTS is no way out: it would also fire
// what the caller has deferred, and change the rest of the caller's transaction.
#pragma once

#include "pg/rows.h"

struct QueryDesc;

namespace strata::pg {

// Makes the deferrable triggers of a statement's target fire at the end of that statement. It must
// be started and not yet run. If it inserts through a partitioned table, `routed` holds its rows,
// which all belong to one partition.
void fire_triggers_at_end(QueryDesc* statement, const std::optional<Spool>& routed);

} // namespace strata::pg
