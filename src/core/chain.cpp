#include "core/chain.h"

namespace strata::core {
namespace {

bool may_start_chain(const Ledger& ledger, Range lifetime, IntervalNo first_kept, IntervalNo n) {
    if (ledger.chain_starts.contains(n)) {
        return true;
    }
    const bool is_new_start = n == lifetime.first && !ledger.built.contains(n);
    const bool is_oldest = n <= (ledger.built | ledger.chain_starts).hull().first;
    return n > first_kept && (is_new_start || is_oldest);
}

} // namespace

Range from_first_of(const RangeSet& intervals) {
    return {intervals.hull().first, kAfterAll};
}

RangeSet unreachable_links(const Ledger& ledger, Range lifetime, const RangeSet& uncovered,
                           IntervalNo first_kept) {
    RangeSet unreachable;
    const RangeSet covered = RangeSet(lifetime) - uncovered;
    for (const Range range : covered.ranges()) {
        if (!ledger.built.contains(range.first - 1) &&
            !may_start_chain(ledger, lifetime, first_kept, range.first)) {
            // The chain goes on from the first built interval, which is kept as it is.
            const IntervalNo first_built = (ledger.built & range).hull().first;
            unreachable.add({range.first, std::min(first_built + 1, range.end)});
        }
    }
    return unreachable;
}

Range beyond_first_gap(const Ledger& ledger, Range lifetime, const RangeSet& uncovered,
                       const RangeSet& chosen) {
    return from_first_of(RangeSet(lifetime) - uncovered - ledger.built - chosen);
}

// The newest interval is kept even if the chain is broken after it, since it may yet be mended.
IntervalNo first_link_needed(const Ledger& ledger, Range lifetime, const RangeSet& may_change) {
    const Range unbuilt{ledger.built.hull().end, lifetime.end};
    return (may_change | unbuilt).hull().first - 1;
}

void record_links(Ledger& ledger, const RangeSet& computed, const RangeSet& outdated) {
    ledger.chain_starts -= computed;
    for (const Range range : computed.ranges()) {
        if (ledger.built.contains(range.first) && !ledger.built.contains(range.first - 1)) {
            ledger.chain_starts.add(only(range.first));
        }
    }
    ledger.note_change(outdated);
}

} // namespace strata::core
