// The change log: how a writer, or an upstream model, tells a model that intervals are stale.
//
// An entry commits with the change that it describes, and adding one takes no lock that anyone
// waits for. The model takes the entries that it can see into its ledger before it takes the
// snapshot for any query. So a build sees every change whose entry was taken, and an entry that
// commits later stays for the next build, whichever side of the snapshot it fell.
#pragma once

#include "catalog/records.h"
#include "core/ranges.h"

namespace strata::catalog {

void log_change(Oid model, core::Range intervals);

core::RangeSet peek_changes(Oid model, Sight sight);

// Removes the entries. The caller holds the model's work lock, and stores them in its ledger.
core::RangeSet take_changes(Oid model);

} // namespace strata::catalog
