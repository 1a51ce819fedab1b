// The full models that this backend has just found to have nothing pending.
//
// Finding that out takes a dozen looks at the catalog, which cost more than a lookup by index does.
// Two snapshots that see the same commits give the same answer, unless the reader has written.
#pragma once

#include "core/calendar.h"
#include "pg/guard.h"

namespace strata {

// Both go by the active snapshot. The period is that in which a transaction must have begun.
void note_settled(Oid model, core::Period clocks);
bool is_settled(Oid model);

} // namespace strata
