// When `run` takes all that a model owes in one batch.
//
// Batches start small because an interval may be slow to build. But late rows in scattered
// intervals cost little each, while every batch reads and rewrites the record of all that are left.
#pragma once

#include "core/ranges.h"

namespace strata::core {

// `patchable` are the intervals that need only follow their captured rows.
bool is_mere_scatter(const RangeSet& owed, const RangeSet& patchable);

} // namespace strata::core
