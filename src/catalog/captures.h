// The entries of the change log that name captured rows, and how long those rows are kept.
#pragma once

#include <set>

#include "catalog/records.h"
#include "pg/session.h"

namespace strata::catalog {

// Doubts are among them. They come in the order of their captures.
std::vector<Change> refined_entries_of(Oid model, pg::SnapshotMode snapshot);

// The entry's id is made here. Does nothing if the transaction has dropped the extension.
void add_refined_entry(Change entry);

// The caller holds the model's change_log lock.
void delete_refined_entries(Oid model, const std::set<std::int64_t>& captures,
                            const std::set<std::int64_t>& ids);

// For a writer, which must not wait. If the model's newest entries weigh more than the limit, and
// nobody else is at them, deletes all of them and returns them.
std::vector<Change> take_refined_entries_if_over(Oid model, std::int64_t limit,
                                                 std::int64_t weight_of_entry);

// Deletes those of the given captures that no reader of the input names any longer.
void delete_unnamed_captures(Oid input, std::set<std::int64_t> captures);

} // namespace strata::catalog
