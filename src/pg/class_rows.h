// A relation's row in pg_class.
//
// GRANT and REVOKE update that row without locking the relation. Whoever writes the row next waits
// for their transaction, whatever locks it holds meanwhile, and fails if that transaction commits.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Whether another transaction has changed the row and is still open.
bool is_class_row_busy(Oid relid);

// Waits for that transaction, if there is one, and reads the row as it has left it.
void wait_for_class_row(Oid relid);

// Locks the row until the transaction ends, if that takes no waiting. No reader notices this lock.
bool try_lock_class_row(Oid relid);

// Whether the relation has other files now than the active snapshot says it has.
bool has_new_files(Oid relid);

} // namespace strata::pg
