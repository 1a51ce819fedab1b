// A model's ledger and schedule, to and from their rows.
#pragma once

#include "core/grid.h"
#include "core/ledger.h"
#include "core/schedule.h"
#include "pg/session.h"

namespace strata::catalog {

using pg::SnapshotMode;

struct StoredLedger {
    core::Ledger ledger;

    // False after the restore of a dump during which the model was swapped. The swapped rows are
    // newer than the dump's snapshot, so neither the ledger nor any dependent model reflects them.
    bool intact = false;
};

StoredLedger load_ledger(Oid model, SnapshotMode snapshot);

// A ledger is intact once stored.
void store_ledger(Oid model, const core::Ledger& ledger);
void erase_ledger(Oid model);

// If a source's declared `since` vouches for old rows in its default partition: the lowest bound of
// its other partitions at that time.
std::optional<core::TimeKey> load_default_rows(Oid source, SnapshotMode snapshot);
void store_default_rows(Oid source, std::optional<core::TimeKey> end);

core::Schedule load_schedule(Oid model, const core::Zone& zone,
                             SnapshotMode snapshot = SnapshotMode::latest);
void store_schedule(Oid model, const core::Schedule& schedule);

} // namespace strata::catalog
