// What the two logs of changes have in common: ids that rise with time, and a way for a writer to
// look at a model's newest entries at a cost that does not grow with the log.
#pragma once

#include "catalog/table.h"
#include "core/cause.h"

namespace strata::catalog {

// Made of the transaction's id, a counter and the cause. The counter starts at random, so that the
// id also differs from those that a dump has brought from another cluster.
std::int64_t new_entry_id(core::Cause cause);

struct StoredEntry {
    Row row;
    ItemPointerData place;
};

struct NewestEntries {
    std::vector<StoredEntry> settled{}; // those that nobody else is adding or deleting
    bool is_all = false;
};

// Looks at so many index entries. Dead ones count, since an old snapshot can keep any number.
NewestEntries newest_entries(const Table& table, Oid model, std::size_t count);

} // namespace strata::catalog
