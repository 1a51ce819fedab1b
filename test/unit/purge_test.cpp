#include "core/purge.h"

#include <numeric>

#include "common/catch.h"

using namespace strata::core;

namespace {

// One row at each of the times 0, 1, ...
Census census_of(std::size_t rows) {
    std::vector<TimeKey> times(rows);
    std::iota(times.begin(), times.end(), 0);
    return take_census(times, 24);
}

template <typename Keeps>
std::optional<TimeKey> purged_through(const Census& census, const Keeps& keeps,
                                      TimeKey first = kDistantPast, TimeKey interval_end = 24) {
    Recount recount(census, first, 24, interval_end, INT64_MAX);
    const TimeKey through = recount.through();
    for (TimeKey time = std::max<TimeKey>(recount.from(), 0); time <= through; ++time) {
        if (keeps(time) && !recount.add(time)) {
            break;
        }
    }
    const auto purge = recount.purge();
    return purge ? std::optional(purge->surely) : std::nullopt;
}

} // namespace

TEST_CASE("a census is small, and keeps equal times together", "[purge]") {
    CHECK(census_of(kCensusRows).size() < 100);
    CHECK(census_of(kCensusRows).back() == Tally{kCensusRows - 1, kCensusRows});
    CHECK(take_census({5, 5, 5, 7}, 24) == Census{{5, 3}, {7, 4}});
    CHECK(take_census({}, 24).empty());
}

TEST_CASE("a cut of ten rows is a purge, and is found exactly", "[purge]") {
    const Census census = census_of(1000);
    for (TimeKey cut = 0; cut < 800; ++cut) {
        const auto through = purged_through(census, [&](TimeKey time) { return time >= cut; });
        REQUIRE(through.has_value() == (cut >= 10));
        if (through) {
            CHECK(*through == cut - 1);
        }
    }
    CHECK(purged_through(census, [](TimeKey) { return false; }) == kDistantFuture);
}

TEST_CASE("a purge takes nine rows in ten, or all of two intervals", "[purge]") {
    const Census census = census_of(1000);
    CHECK(purged_through(census, [](TimeKey time) { return time >= 500 || time % 11 == 0; }));
    CHECK_FALSE(purged_through(census, [](TimeKey time) { return time >= 500 || time % 8 == 0; }));
    CHECK_FALSE(purged_through(census, [](TimeKey time) { return time < 100 || time > 300; }));
    CHECK(purged_through(
        census, [](TimeKey time) { return time >= 2; }, kDistantPast, 1));
    CHECK_FALSE(purged_through(
        census, [](TimeKey time) { return time >= 1; }, kDistantPast, 1));
}

TEST_CASE("rows below the frontier are not missed", "[purge]") {
    const Census census = census_of(1000);
    for (TimeKey first = 1; first < 1100; first += 7) {
        const auto keeps = [&](TimeKey time) { return time >= first; };
        CHECK_FALSE(purged_through(census, keeps, first, kDistantFuture));
    }
    CHECK(purged_through(
        census, [](TimeKey time) { return time >= 200; }, 100));
}

TEST_CASE("a recount ends once a tenth of the rows are seen", "[purge]") {
    Recount recount(census_of(1000), kDistantPast, 24, 24, INT64_MAX);
    TimeKey time = 0;
    while (recount.add(time)) {
        ++time;
    }
    CHECK(time == 100);
}

TEST_CASE("small losses add up", "[purge]") {
    const Census after_five = take_census({5, 6, 7, 8, 9, 10}, 24, census_of(11));
    CHECK(purged_through(after_five, [](TimeKey time) { return time >= 10; }));
}

TEST_CASE("a day is reloaded if it has nearly all its rows again", "[purge]") {
    CHECK(is_day_reloaded(census_of(100), 24, 23));
    CHECK_FALSE(is_day_reloaded(census_of(100), 24, 12));
    CHECK_FALSE(is_day_reloaded(census_of(20), 24, 23)); // it may have grown since
}

TEST_CASE("a model's oldest intervals show a purge by any measure", "[purge]") {
    const Weights stored{{0, {1, 40}}, {1, {1, 40}}, {3, {1, 40}}, {4, {1, 40}}};
    Weights fresh = stored;
    CHECK_FALSE(may_have_shrunk(stored, fresh, 1));
    fresh.erase(1);
    CHECK(find_shrinkage(stored, fresh, 5).lost.empty());

    fresh[0] = {1, 2};
    CHECK(may_have_shrunk(stored, fresh, 2));
    CHECK(find_shrinkage(stored, fresh, 5).reduced == Range{0, 2});
    CHECK(find_shrinkage(stored, fresh, 5).reach == Range{0, 4});
    fresh[3] = {1, 30};
    CHECK(find_shrinkage(stored, fresh, 5).lost == Range{0, 2});
    CHECK(find_shrinkage(stored, fresh, 5).reduced == Range{0, 4});
}

TEST_CASE("a frontier that rises excuses one dropped partition", "[purge]") {
    const RangeSet all = Range{0, 10};
    Holding holding;
    CHECK(holding.judge({.since = 1}).empty());
    CHECK(holding.judge({.since = 1, .dropped = all}).empty());
    CHECK(holding.judge({.since = 1, .dropped = all}) == all);
    CHECK(holding.judge({.since = 1}) == all);
    CHECK(holding.judge({.since = 2, .bare = only(3)}) == only(3));
    CHECK(holding.judge({.since = 2, .dropped = all}) == all);
}

TEST_CASE("any loss of a past that every interval needs stops them all", "[purge]") {
    Holding holding{.oldest_needed = 5};
    CHECK(holding.judge({.since = 5, .oldest_needed = 5}).empty());
    CHECK(holding.judge({.since = 5, .oldest_needed = 5, .purged = only(0)}) == kAllIntervals);
    CHECK(holding.judge({.since = 6, .oldest_needed = 6}) == kAllIntervals);
}
