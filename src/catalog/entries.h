// The entries of the change log, as a writer sees them at its commit: without a snapshot, and
// without waiting for anyone.
#pragma once

#include "catalog/records.h"
#include "catalog/table.h"

namespace strata::catalog {

// Searches for a model's plain entries, and for the others.
Search plain_entries(Oid model, SnapshotMode snapshot = SnapshotMode::latest);
Search refined_entries(Oid model, SnapshotMode snapshot = SnapshotMode::latest);

struct StoredEntry {
    Change change;
    ItemPointerData place;
};

// An entry that another transaction is deleting is in neither list.
struct NewestEntries {
    std::vector<StoredEntry> settled{};
    std::vector<Change> being_added{};
    bool is_all = false;
};

// Looks at up to search.limit index entries. Dead ones count, since an old snapshot can keep any
// number of them.
NewestEntries newest_entries(const Table& table, const Search& search);

} // namespace strata::catalog
