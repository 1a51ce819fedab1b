// The change log: how a writer, or an upstream model, tells a model that intervals are stale.
//
// The invariant: whoever can see a change can see an entry that covers it, unless the model has
// taken that entry. The model takes entries into its ledger before it takes the snapshot for any
// query. So a build sees every change whose entry was taken, and an entry that commits later stays
// for the next build, whichever side of the snapshot it fell.
//
// A transaction gathers its changes in memory, and writes them as it commits or prepares. Mostly
// they are covered by entries that the same backend wrote earlier, and it writes nothing. That
// alone would lose a change: the model could take the entries, and its snapshot, before the commit.
// So
//
//  - taking entries holds ModelLock::change_log to the end of the transaction, and sends an
//    invalidation that makes every backend forget what it wrote;
//  - a writer that relies on its entries holds that lock in a shared mode while it commits. If it
//    cannot have the lock at once it adds an entry instead, and so it never waits.
//
// Now and then a writer also merges a model's entries, so a log that nobody takes stays small.
//
// All this holds for plain marks, whose intervals are rebuilt whole. An entry may instead name
// captured rows. Such refined marks stay in the log until a build consumes them: capture/marks.h.
#pragma once

#include "core/cause.h"
#include "core/change_times.h"
#include "pg/session.h"

namespace strata::catalog {

// Beyond this many separate ranges, a log gives up precision to stay bounded.
constexpr std::size_t kMostLoggedRanges = 10'000;

// Cheap enough to be called for every row.
void log_change(Oid model, core::Range intervals, core::Cause cause = {});

// What this transaction has logged and not yet written.
core::Changes drafted_changes(Oid model);

// These two include that. The entries' times are added to `times`.
core::Changes peek_changes(Oid model, pg::SnapshotMode snapshot,
                           core::ChangeTimes* times = nullptr);

// Removes the entries. The caller holds the model's work lock, and stores them in its ledger.
core::Changes take_changes(Oid model, core::ChangeTimes* times = nullptr);

// Removes just what this transaction has logged, on the same terms.
void forget_drafted_changes(Oid model);

// For the id of an entry or a capture. Made of the transaction's id and a counter, these numbers
// are positive and rise with time. The counter starts at random, so that they also differ from
// those that a dump has brought from another cluster.
std::int64_t new_log_number();

} // namespace strata::catalog
