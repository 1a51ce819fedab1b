// The `rows` method: deleting and inserting just the rows that differ.
#pragma once

#include "storage/partitions.h"

namespace strata {

struct Delta {
    pg::Spool removed; // with their addresses
    pg::Spool added;

    explicit Delta(const Model& model, int memory_kb = work_mem);

    std::int64_t size() const { return removed.rows() + added.rows(); }
    void release() const;
};

// Writes through the model, as a user's statement would, so that its triggers fire. Returns the
// difference that was made, which is another one if a BEFORE row trigger changed or skipped a row.
[[nodiscard]] Delta write_in_place(const Model& model, const Leaf& leaf, const Delta& delta);

// Whether something must see each row come and go: a trigger of the user's, or a publication.
bool is_observed(Oid table);

} // namespace strata
