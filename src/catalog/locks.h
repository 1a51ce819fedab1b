// Locks on the extension's own tables.
#pragma once

namespace strata::catalog {

// Takes now, on every table of the extension, the lock that reading or writing it would take. For
// a transaction that is about to hold readers off, and must wait for nobody from then on.
void lock_all_tables();

} // namespace strata::catalog
