// A ledger in the form in which 0.1.0 and 0.2.0 stored it.
//
// Their dumps copy rows into catalog_intervals, catalog_refined_marks and catalog_change_times, in
// any order, and an update leaves those rows where they are. They stand for a model's ledger until
// that is first stored. No interval is taken to be exact, so the next build of each is whole.
#pragma once

#include "core/grid.h"
#include "core/ledger.h"
#include "pg/session.h"

namespace strata::catalog {

// Returns whether the ledger is intact.
bool load_released_ledger(Oid model, pg::SnapshotMode snapshot, core::Ledger& ledger);
std::optional<core::TimeKey> load_released_default_rows(Oid source, pg::SnapshotMode snapshot);

// For a model or a source.
void erase_released_ledger(Oid relation);

} // namespace strata::catalog
