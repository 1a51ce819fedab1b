#include "core/turns.h"

#include "common/catch.h"

using namespace strata::core;

namespace {

// A wall clock that is put back by an hour at that time.
Instant wall_reading(Instant time, Instant put_back_at) {
    return time < put_back_at ? time : time - kHour;
}

} // namespace

TEST_CASE("the first passing value is found to the microsecond", "[turns]") {
    for (const std::int64_t swing : {std::int64_t{0}, kDay}) {
        for (const Instant wanted : {Instant{8}, kHour, kHour + 1, 400 * kDay + 17}) {
            CHECK(first_passing(7, 500 * kDay, swing, [&](Instant t) { return t >= wanted; }) ==
                  wanted);
        }
        CHECK_FALSE(first_passing(7, kDay, swing, [](Instant t) { return t > kDay; }));
    }
}

TEST_CASE("of two times with one reading, the first is found", "[turns]") {
    for (Instant put_back_at = kHour; put_back_at < 9 * kDay; put_back_at += 7 * kQuarterHour) {
        const Instant wanted = put_back_at - 1;
        CHECK(first_passing(0, 30 * kDay, 2 * kHour, [&](Instant t) {
                  return wall_reading(t, put_back_at) >= wanted;
              }) == wanted);
    }
}

TEST_CASE("a turn is found in either direction, out to the ends of the range", "[turns]") {
    for (const std::int64_t at : {INT64_MIN + 2, std::int64_t{-5}, std::int64_t{1}, INT64_MAX}) {
        CHECK(find_turn(0, INT64_MAX, 0, [&](std::int64_t x) { return x >= at; }) == Turn{at, at});
        CHECK(find_turn(0, INT64_MAX, 0, [&](std::int64_t x) { return x < at; }) == Turn{at, at});
    }
    CHECK_FALSE(find_turn(0, 100, 0, [](std::int64_t x) { return x > 100; }));
}

TEST_CASE("a turn is widened only where the test turns again", "[turns]") {
    const Instant put_back_at = 3 * kDay;
    const auto turn_at = [&](Instant reading) {
        return *find_turn(0, 30 * kDay, 2 * kHour,
                          [&](Instant t) { return wall_reading(t, put_back_at) >= reading; });
    };
    CHECK(turn_at(put_back_at - kHour) == Turn{put_back_at - kHour, put_back_at - kHour});
    CHECK(turn_at(put_back_at) == Turn{put_back_at + kHour, put_back_at + kHour});

    const Turn repeated = turn_at(put_back_at - kMinute);
    CHECK(repeated.first <= put_back_at - kMinute);
    CHECK(repeated.last >= put_back_at + kHour - kMinute);
}
