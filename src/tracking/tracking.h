// Change tracking: the triggers on a source that write to its readers' change logs.
#pragma once

#include "model/model.h"

namespace strata::tracking {

// Why changes to the relation cannot be tracked, as a clause; nothing if they can.
std::optional<std::string> obstacle(Oid source);

// Refuses a current user who lacks the TRIGGER privilege on the source.
void require_may_track(Oid source);

// Brings the source's triggers, and every backend's idea of its readers, into line with
// catalog_inputs: to be called once a row that names it as a tracked input has come, gone or
// changed. When it returns, no writer of the source is open that does not know of the change. It
// does nothing for a source that no longer exists, and needs no privilege.
void update(Oid source);

} // namespace strata::tracking
