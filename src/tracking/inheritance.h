// A source's family: the tables whose rows a query of it reads, by partitioning or inheritance.
//
// Tracking works table by table. A table is tracked for the readers of itself and of every table
// above it, so it has one set of triggers however many sources it is a part of.
#pragma once

#include "model/model.h"

namespace strata::tracking {

// The table and all above it.
std::vector<Oid> with_ancestors(Oid table);

// The table and all below it that are not temporary, parents first. NoLock may be given.
std::vector<Oid> with_descendants(Oid table, LOCKMODE lock);

// Whether a DETACH CONCURRENTLY of a table below it has begun and not ended. Takes no lock.
bool has_pending_detach(Oid table);

// The tracked inputs that include the table's rows.
std::vector<catalog::Input> trackers_of(Oid table);

// Whether the table, or one below it, may hold rows.
bool is_loaded(Oid table);

// The same for the table alone.
bool has_pages(Oid table);

// Whether the snapshot sees a row of the table, or of one below it, whatever the row security.
bool has_rows(Oid table, SnapshotMode snapshot);

char persistence_of(Oid table);

} // namespace strata::tracking
