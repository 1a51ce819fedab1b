// Writes to a model that do not come from a refresh.
#pragma once

#include "model/model.h"

namespace strata {

// What the write guard does: refuses the write, or allows for it under strata.allow_writes.
void check_direct_write(Oid table);

} // namespace strata
