// What the core decides about building by key: causes, costs, and the ledger's exact intervals.
#include "core/upkeep.h"

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

constexpr std::int64_t kDigest = 7;

// Intervals 0 to 9 are built and exact.
Ledger exact_ledger() {
    Ledger ledger;
    ledger.record_success(Range{0, 10}, outlook_at(10), 1);
    ledger.exact.set(Range{0, 10}, kDigest);
    return ledger;
}

} // namespace

TEST_CASE("a cause survives as a number", "[upkeep]") {
    for (const std::uint32_t input : {1U, 16'384U, UINT32_MAX}) {
        for (const bool removes : {false, true}) {
            const Cause cause = Cause::decode(Cause(input, removes).code());
            CHECK(cause.is_of(input));
            CHECK(!cause.is_of(input - 1));
            CHECK(!Cause().is_of(input));
            CHECK(cause.may_remove_rows() == removes);
        }
    }
    CHECK(Cause().may_remove_rows());
}

TEST_CASE("upkeep is named exactly", "[upkeep]") {
    CHECK(parse_upkeep("auto") == Upkeep::automatic);
    CHECK(parse_upkeep("finest") == Upkeep::finest);
    CHECK(parse_upkeep("whole") == Upkeep::whole);
    CHECK(!parse_upkeep("Whole"));
    CHECK(!parse_upkeep(""));
}

TEST_CASE("only 'auto' gives up keys for their cost", "[upkeep]") {
    CHECK(reaches_too_far(Upkeep::automatic, 90'000, 100'000));
    CHECK(!reaches_too_far(Upkeep::automatic, 1'000, 100'000));
    CHECK(!reaches_too_far(Upkeep::automatic, 10, 10));
    CHECK(!reaches_too_far(Upkeep::finest, 90'000, 100'000));
    CHECK(reaches_too_far(Upkeep::finest, 100'000'000, 1e12)); // for the sake of memory

    CHECK(are_too_many_keys(Upkeep::automatic, 90'000, 100'000));
    CHECK(!are_too_many_keys(Upkeep::automatic, 1'000, 100'000));
    CHECK(!are_too_many_keys(Upkeep::automatic, 10, 10));
    CHECK(!are_too_many_keys(Upkeep::finest, 90'000, 100'000));

    const KeyCosts cheap_whole{
        .calls = 10, .typical_call = 1e5, .one_call_for_all = 2e5, .whole = 1e5};
    CHECK(choose_key_plan(Upkeep::automatic, cheap_whole) == KeyPlan::whole);
    CHECK(choose_key_plan(Upkeep::finest, cheap_whole) == KeyPlan::one_call);
    CHECK(
        choose_key_plan(Upkeep::automatic,
                        {.calls = 10, .typical_call = 5, .one_call_for_all = 1e5, .whole = 1e6}) ==
        KeyPlan::separate_calls);
}

TEST_CASE("a refined mark leaves an interval patchable, and nothing else that is owed does",
          "[upkeep][ledger]") {
    Ledger ledger = exact_ledger();
    ledger.note_refined({{Cause(1, false), Range{1, 4}}, {Cause(2, false), only(20)}});
    ledger.note_changes({{Cause(1, false), only(2)}});
    ledger.restate(only(3), false);
    ledger.exact.set(only(5), kDigest + 1);

    CHECK(ledger.refined == RangeSet(Range{1, 4}));
    CHECK(ledger.owed(outlook_at(10)).at(1) == Reason::changed);
    CHECK(ledger.exact_under(kDigest) == RangeSet(Range{0, 10}) - only(2) - only(5));
    CHECK(ledger.patchable(outlook_at(10), kDigest) ==
          RangeSet(Range{0, 10}) - Range{2, 4} - only(5));

    ledger.forget(only(0));
    CHECK(!ledger.exact_under(kDigest).contains(0));
}

TEST_CASE("an interval that is owed a lookback is not patchable", "[upkeep][ledger]") {
    Ledger ledger;
    ledger.record_success(Range{0, 10}, outlook_at(10, 1), 1);
    ledger.exact.set(Range{0, 10}, kDigest);
    CHECK(ledger.patchable(outlook_at(10, 1), kDigest) == RangeSet(Range{0, 10}));
    CHECK(ledger.patchable(outlook_at(11, 1), kDigest) == RangeSet(Range{0, 9}));
}

TEST_CASE("dismissing an interval clears its refined marks alone", "[upkeep][ledger]") {
    Ledger ledger = exact_ledger();
    ledger.note_refined({{Cause(1, false), Range{1, 4}}});
    ledger.note_change(only(2));
    ledger.dismiss(Range{1, 3});
    CHECK(ledger.owed(outlook_at(10)).keys() == RangeSet(Range{2, 4}));
    CHECK(all_intervals_of(ledger.causes) == RangeSet(only(3)));
}

TEST_CASE("an interval has lost no rows only if all its causes say so", "[upkeep][ledger]") {
    Ledger ledger = exact_ledger();
    ledger.note_refined({{Cause(1, false), Range{1, 5}}, {Cause(2, true), only(2)}});
    ledger.note_changes({{Cause(), only(3)}});
    ledger.restate(only(4), false);
    for (IntervalNo n = 0; n < 6; ++n) {
        CHECK(ledger.has_lost_no_rows(only(n)) == (n == 1));
    }
    ledger.record_success(Range{1, 5}, outlook_at(10), 1);
    CHECK(ledger.causes.empty());
    CHECK(ledger.refined.empty());
}
