// When the changes in a model's change log were committed.
//
// catalog_changes has no column for a time, so a writer that adds entries also adds a few rows to
// catalog_change_times. A writer that relies on its earlier entries adds neither, and loses
// nothing: only the oldest time matters. The rows are merged and taken along with the entries,
// under the same locks. Where they give up precision to stay few, a change seems older than it is,
// never newer.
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

core::ChangeTimes peek_change_times(Oid model, pg::SnapshotMode snapshot);

// The rest is for the change log itself.

void add_change_times(Oid model, core::RangeSet intervals);
void merge_change_times(Oid model, std::size_t newest);
core::ChangeTimes take_change_times(Oid model, pg::SnapshotMode snapshot);

} // namespace strata::catalog
