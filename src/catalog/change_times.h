// The time that a transaction gives to its entries in the change log.
//
// A writer that relies on its earlier entries adds no time, and loses nothing: only the oldest time
// matters. Where times give up precision to stay few, a change seems older than it is, never newer.
#pragma once

#include "core/change_times.h"
#include "pg/session.h"

namespace strata::catalog {

// Beyond this many separate ranges, the times that are read from a log are coarsened.
constexpr std::size_t kMostDatedRanges = 32;

// Says that what this transaction logs for the model follows from a change at that earlier time.
void backdate_changes(Oid model, core::Instant time);
bool is_backdated(Oid model);

// The time to give to what the transaction, which is about to commit, logs for the model.
core::Instant time_of_changes(Oid model);

} // namespace strata::catalog
