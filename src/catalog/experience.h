// What the builds of a model or a layer have cost. The table is unlogged: it is true only of this
// machine, and losing it costs only time.
#pragma once

#include "core/experience.h"
#include "pg/session.h"

namespace strata::catalog {

// As the active snapshot sees it. Empty on a standby.
core::Experience load_experience(Oid table);

// These need the model's work lock.
void store_experience(Oid table, const core::Experience& experience);
void erase_experience(Oid table);

} // namespace strata::catalog
