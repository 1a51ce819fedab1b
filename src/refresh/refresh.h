// Planning and refreshing within the caller's transaction.
#pragma once

#include "refresh/build.h"

namespace strata {

void plan(Oid target, Instant until, WorkSink sink);
void refresh(Oid target, Instant until, bool upstream, WorkSink sink);

} // namespace strata
