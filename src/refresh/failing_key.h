// What happens after computing by key or by delta has raised an error.
//
// The error may be the query's own, or come from a row that the query as written never evaluates: a
// deleted one, or one that another condition would have removed first. Only the whole query can
// tell, so the intervals are built whole. If that fails too, its error names a key that fails.
//
// A retry does not repeat the whole query while the changed keys still fail in the same way.
#pragma once

#include "refresh/plan_build.h"

namespace strata {

// Runs `build_whole`, or raises the keys' error in its place if `may_skip` allows that.
void fall_back_to_whole(const BuildPlan& plan, bool may_skip, pg::Body build_whole);

} // namespace strata
