// The create_ functions and materialize, which with or_replace make a model what the call says.
//
// A deploy script says only how things should be. So whatever has the name is first given the
// call's columns and grid: a column that was renamed in a source is renamed, and anything more
// takes a reshape. That is refused if it would lose a value that cannot be computed again.
#pragma once

#include "define/create.h"

namespace strata {

Oid deploy(Request request);

} // namespace strata
