// Planning and refreshing within the caller's transaction.
#pragma once

#include "refresh/build.h"

namespace strata {

void plan(Oid target, Instant until, WorkSink sink);

// `follow` is called for each model once it is locked, and returns whether it has changed anything.
// Of the target, only the `wanted` intervals are built.
void refresh(Oid target, Instant until, bool upstream, pg::FunctionRef<bool(Oid)> follow,
             WorkSink sink, const RangeSet& wanted = core::kAllIntervals);

} // namespace strata
