// What people read: the timeline, and formatted strings.
#include "common/catch.h"
#include "core/format.h"
#include "core/timeline.h"
#include "unit/fixtures.h"

using namespace strata;
using namespace strata::test;

TEST_CASE("each interval has the state that its history gives it", "[timeline]") {
    for (int seed = 0; seed < 200; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        Ledger ledger;
        Debt debt;
        RangeSet uncovered;
        std::string expected;
        for (IntervalNo n = 0; n < 12; ++n) {
            const bool built = random.one_in(2);
            const bool owed = !built || random.one_in(3);
            const bool failed = random.one_in(3);
            const bool covered = !random.one_in(3);
            ledger.built.add(built ? only(n) : Range{});
            debt.set(owed ? only(n) : Range{}, Reason::restated);
            ledger.record_failure(failed ? only(n) : Range{}, "failed");
            uncovered.add(covered ? Range{} : only(n));
            if (!covered) {
                expected += built ? '=' : '_';
            } else {
                expected += !owed ? '#' : failed ? '!' : '.';
            }
        }
        expected.erase(0, expected.find_first_not_of('_'));
        expected.erase(expected.find_last_not_of('_') + 1);

        const auto states = interval_states(ledger, debt, uncovered);
        REQUIRE(states.keys().size() == std::ssize(expected));
        REQUIRE(draw_timeline(states, 40) == expected);
    }
}

TEST_CASE("a narrow timeline shows the state that matters most", "[timeline]") {
    RangeMap<IntervalState> states;
    states.set(Range{0, 1'000}, IntervalState::built);
    states.set(Range{0, 101}, IntervalState::sealed);
    states.set(Range{500, 700}, IntervalState::owed);
    states.set(only(599), IntervalState::failed);
    states.set(only(999), IntervalState::owed);
    CHECK(draw_timeline(states, 10) == "==###!.##.");
    CHECK(draw_timeline(states, 1) == "!");

    states.set(kAllIntervals, IntervalState::built);
    states.set(only(0), IntervalState::failed);
    CHECK(draw_timeline(states, 4) == "##!#");
}

TEST_CASE("a timeline does not show a hole as built", "[timeline]") {
    RangeMap<IntervalState> states;
    states.set(RangeSet({0, 2}) | Range{5, 6}, IntervalState::built);
    CHECK(draw_timeline(states, 40) == "##___#");
}

TEST_CASE("a timeline with no intervals or no room is empty", "[timeline]") {
    CHECK(draw_timeline(interval_states({}, {}, kAllIntervals), 40).empty());
    RangeMap<IntervalState> states;
    states.set(only(0), IntervalState::owed);
    CHECK(draw_timeline(states, 0).empty());
    CHECK(draw_timeline(states, -1).empty());
}

TEST_CASE("states have the names that the views show", "[timeline]") {
    CHECK(name_of(IntervalState::built) == "built");
    CHECK(name_of(IntervalState::sealed) == "sealed");
    CHECK(name_of(IntervalState::unavailable) == "unavailable");
    CHECK(name_of(IntervalState::owed) == "owed");
    CHECK(name_of(IntervalState::failed) == "failed");
}

TEST_CASE("fmt fills holes in order and never looks into a value", "[format]") {
    CHECK(fmt("{}{} {} {}", "a", std::string("b"), std::string_view("c"), -42) == "ab c -42");
    CHECK(fmt("{} and {}", "{}", "%s") == "{} and %s");
    CHECK(fmt("'{{}}' { }", 1) == "'{1}' { }");
    CHECK(fmt("{}", std::numeric_limits<std::int64_t>::min()) == "-9223372036854775808");
    CHECK(fmt("{} = '{}'", "tags") == "tags = '{}'");
    CHECK(fmt("{}", 1, 2) == "1");
    CHECK(fmt("").empty());
}

TEST_CASE("lists are joined and nouns counted", "[format]") {
    CHECK(join({}, ", ").empty());
    CHECK(join({"a"}, ", ") == "a");
    CHECK(join({"", "a", "b"}, ", ") == ", a, b");
    CHECK(counted(0, "row") == "0 rows");
    CHECK(counted(1, "row") == "1 row");
    CHECK(counted(2, "row") == "2 rows");
}
