// Retention: letting a model's oldest intervals go, once nothing that reads it needs them.
#pragma once

#include "plan/assessor.h"

namespace strata {

// Whether expire() has something to do. Takes no lock on the model. If a reader needs the model's
// whole past, expire() logs that once with a warning, and from then on this gives a notice.
bool has_expired_intervals(const Assessor& assessor, const ModelState& state);

// As the model's owner, under its work lock, in a subtransaction: if a partition is to be dropped
// and its locks are not free, this raises lock_not_available, and all of it is for another time.
// Returns whether it has left some for another transaction, for want of room in the lock table.
bool expire(const Assessor& assessor, Model& model);

} // namespace strata
