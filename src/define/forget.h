// Removing a model from the catalog.
#pragma once

#include "model/model.h"

namespace strata {

// Drops the model's views and history, deletes its rows in the catalog, and stops tracking for it.
// The table is the caller's to drop, if it is still there. Under the model's work lock.
void forget_model(const catalog::Definition& definition);

} // namespace strata
