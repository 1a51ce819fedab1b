#include "core/chain.h"

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

constexpr Range kChainLife{0, 100};

Ledger chain_built_for(Range intervals) {
    Ledger ledger;
    ledger.built = intervals;
    record_links(ledger, intervals, {});
    return ledger;
}

RangeSet unreachable_since(const Ledger& ledger, IntervalNo since,
                           IntervalNo first_kept = kBeforeAll) {
    return unreachable_links(ledger, kChainLife, Range{kBeforeAll, since}, first_kept);
}

} // namespace

TEST_CASE("a chain begins where its inputs do, and outlives them", "[chain]") {
    CHECK(unreachable_since({}, 5).empty());
    const Ledger ledger = chain_built_for({5, 20});
    for (const IntervalNo since : {0, 3, 5, 10, 20}) {
        CHECK(unreachable_since(ledger, since).empty());
    }
}

TEST_CASE("a chain does not begin again after a gap, unless its start is moved", "[chain]") {
    const Ledger ledger = chain_built_for({0, 20});
    CHECK(unreachable_since(ledger, 21) == RangeSet({21, 100}));
    CHECK(unreachable_links(ledger, {21, 100}, Range{kBeforeAll, 21}, kBeforeAll).empty());
    CHECK(first_link_needed(ledger, kChainLife, {}) == 19);
}

TEST_CASE("a chain goes on from the oldest interval that retention has left", "[chain]") {
    Ledger ledger = chain_built_for({0, 20});
    ledger.forget(Range{kBeforeAll, 10});
    CHECK(unreachable_since(ledger, 10, 10) == RangeSet(only(10)));

    // Asked for again, the expired intervals can be had only if the inputs have all of them.
    CHECK(unreachable_since(ledger, 4) == RangeSet({4, 11}));
    CHECK(unreachable_since(ledger, 0).empty());
}

TEST_CASE("no interval of a chain is built before its predecessor", "[chain]") {
    const Ledger ledger = chain_built_for({0, 20});
    CHECK(beyond_first_gap(ledger, kChainLife, {}, Range{20, 25}).first == 25);
    CHECK(beyond_first_gap(ledger, kChainLife, {}, Range{21, 25}).first == 20);
    CHECK(first_link_needed(ledger, kChainLife, Range{7, 100}) == 6);
    CHECK(first_link_needed(ledger, {0, 20}, {}) > 20);
}
