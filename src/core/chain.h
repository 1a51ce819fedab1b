// The rules for a chained model: one whose query reads previous_rows(), so that each interval is
// computed from the one before.
//
// Every built interval was computed from the rows that its predecessor now has, or else is marked
// as changed. An interval starts from no rows only at the beginning of the model's history.
// Starting again after a gap, or after retention, would silently drop all that had been carried so
// far.
#pragma once

#include "core/ledger.h"

namespace strata::core {

// The first of the intervals, and all that come after it.
Range from_first_of(const RangeSet& intervals);

// The intervals that their inputs cover, and that still cannot be computed because the chain does
// not reach them. Retention has removed those below `first_kept`.
RangeSet unreachable_links(const Ledger& ledger, Range lifetime, const RangeSet& uncovered,
                           IntervalNo first_kept);

// The intervals that must wait if only `chosen` are built now: all from the first that is neither
// built nor chosen.
Range beyond_first_gap(const Ledger& ledger, Range lifetime, const RangeSet& uncovered,
                       const RangeSet& chosen);

// The oldest interval from which another is yet to be computed, as far as is known.
IntervalNo first_link_needed(const Ledger& ledger, Range lifetime, const RangeSet& may_change);

// To be called once the ledger has recorded the success of `computed`. `outdated` are the others
// whose predecessor came out changed.
void record_links(Ledger& ledger, const RangeSet& computed, const RangeSet& outdated);

} // namespace strata::core
