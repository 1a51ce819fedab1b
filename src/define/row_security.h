// A model holds what its owner may see of its sources, and none of their policies apply to it. So
// a new model of a source with row security starts closed.
#pragma once

#include "pg/guard.h"

namespace strata {

// Takes from such a model, which has just been created, what default privileges have granted.
void close_if_source_has_row_security(Oid model);

// Gives the notice that says how to open it, if it is such a model.
void explain_row_security(Oid model);

} // namespace strata
