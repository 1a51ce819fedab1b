// Retention: letting a model's oldest intervals go, once nothing that reads it needs them.
#pragma once

#include "engine/survey.h"

namespace strata::engine {

// Takes no lock on the model.
bool has_expired_intervals(const Survey& survey, const Standing& standing);

// As the model's owner, under its work lock, in a subtransaction: if a partition is to be dropped
// and its locks are not free, this raises lock_not_available, and all of it is for another time.
// Returns whether it has left some for another transaction, for want of room in the lock table.
bool expire(const Survey& survey, Model& model);

} // namespace strata::engine
