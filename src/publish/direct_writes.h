// Writes to a model that do not come from a refresh.
//
//  - Under strata.allow_writes the owner may write anything, and the model keeps what is written.
//  - Tools that empty or reload every table use TRUNCATE, DISABLE TRIGGER or the replica role. The
//    owner may do that to rows which can be derived again, and what was touched becomes owed.
//  - Logical replication writes freely, and any other write is refused.
#pragma once

#include "model/model.h"

extern "C" {
#include <commands/trigger.h>
}

namespace strata {

// What the write guard does.
void check_direct_write(const TriggerData& trigger);

// For intervals whose stored rows may have been changed in any way: makes them owed, and with them
// what reads them. It takes no work lock.
void owe_stored_rows(const Model& model, Range intervals);

// The cause that such intervals then have in the ledger.
inline core::Cause written_directly(const Model& model) {
    return {model.id(), true};
}

} // namespace strata
