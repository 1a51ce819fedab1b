#include "core/grid.h"

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

constexpr Span kDaily{.days = 1};
constexpr Span kMonthly{.months = 1};
constexpr std::int32_t kMost32 = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kMost64 = std::numeric_limits<std::int64_t>::max();

const std::vector<Span> kGrains = {{.micros = kSecond}, {.micros = 7 * kMinute},
                                   {.micros = kHour},   {.micros = kDay},
                                   {.days = 1},         {.days = 7},
                                   {.days = 365'000},   {.months = 1},
                                   {.months = 3},       {.months = 12},
                                   {.months = 12'000}};

std::int64_t length_at(const Grid& grid, Instant time) {
    const Period period = grid.period(only(grid.floor(time)));
    return period.to - period.from;
}

void check_rounding(const Grid& grid, Instant time) {
    CAPTURE(time);
    const IntervalNo n = grid.floor(time);
    REQUIRE(grid.boundary(n) <= time);
    REQUIRE(time < grid.boundary(n + 1));
    REQUIRE(grid.boundary(grid.ceil(time)) ==
            (grid.boundary(n) == time ? time : grid.boundary(n + 1)));
}

} // namespace

TEST_CASE("adding a span agrees with the C library's calendar", "[calendar]") {
    Random random(1);
    for (int round = 0; round < 2'000; ++round) {
        const WallClock reading = random.between(at(-1000, 1, 1), at(90'000, 1, 1));
        const int months = static_cast<int>(random.between(0, 30));
        const int days = static_cast<int>(random.between(0, 40));
        const std::int64_t micros = random.between(0, kDay);
        const int times = static_cast<int>(random.between(-1'000, 1'000));
        CAPTURE(reading, months, days, micros, times);
        REQUIRE(advance(reading, {months, days, micros}, times) ==
                shifted(reading, months * times, days * times) + micros * times);
    }
    CHECK(advance(at(2024, 1, 31, 9), kMonthly) == at(2024, 2, 29, 9));
    CHECK(advance(at(2100, 3, 31), kMonthly, -1) == at(2100, 2, 28));
}

TEST_CASE("a reading means its first showing, or when it would have shown", "[calendar]") {
    CHECK(kLondon.instant(at(2025, 3, 30, 1, 30)) == at(2025, 3, 30, 1, 30));
    CHECK(kLondon.instant(at(2025, 10, 26, 1, 30)) == at(2025, 10, 26, 0, 30));
    for (const TestZone* zone : kZones) {
        for (const Instant change : zone->changes()) {
            for (WallClock r = change - 2 * kDay; r < change + 2 * kDay; r += 30 * kMinute) {
                CAPTURE(change, r);
                REQUIRE(zone->instant(r) == zone->showings(r).front());
                REQUIRE(zone->instant(r - 1) == zone->showings(r - 1).front());
            }
        }
    }
}

TEST_CASE("days follow the zone's clock and hours elapse", "[calendar]") {
    const Instant noon = at(2025, 3, 8, 17);
    CHECK(kNewYork.wall_clock(noon) == at(2025, 3, 8, 12));
    CHECK(advance(noon, kNewYork, kDaily) == noon + 23 * kHour);
    CHECK(advance(noon, kNewYork, {.micros = kDay}) == noon + 24 * kHour);
    CHECK(advance(noon, kNewYork, {1, 1, kHour}) == at(2025, 4, 9, 17));
}

TEST_CASE("arithmetic saturates at the ends of time", "[calendar]") {
    CHECK(advance(kLastInstant - 1, {.micros = 1}) == kLastInstant);
    CHECK(advance(kLastInstant, {.micros = 1}) == kDistantFuture);
    CHECK(advance(kFirstInstant + 1, {.micros = 1}, -1) == kFirstInstant);
    CHECK(advance(kFirstInstant, {.micros = 1}, -1) == kDistantPast);
    CHECK(advance(at(-4712, 1, 1), {.months = 12}, 298'988) == at(294'276, 1, 1));

    for (const Span span : {Span{.months = kMost32}, Span{.days = kMost32}, Span{.micros = kMost64},
                            Span{kMost32, kMost32, kMost64}}) {
        for (const std::int64_t times : {std::int64_t{2}, kAfterAll, kMost64}) {
            for (const Instant time : {kFirstInstant, Instant{0}, kLastInstant}) {
                CAPTURE(span.months, span.days, span.micros, times, time);
                CHECK(advance(time, span, times) == kDistantFuture);
                CHECK(advance(time, span, -times - 1) == kDistantPast);
                CHECK(advance(time, kNewYork, span, times) == kDistantFuture);
                CHECK(advance(time, kVienna, span, -times - 1) == kDistantPast);
            }
            CHECK(advance(kDistantPast, kVienna, span, times) == kDistantPast);
            CHECK(advance(kDistantFuture, kVienna, span, -times) == kDistantFuture);
        }
    }
}

TEST_CASE("a time whose wall clock is past the end of time can still move back", "[calendar]") {
    CHECK(advance(kLastInstant, kVienna, kDaily, -1) == kLastInstant - kDay);
    CHECK(advance(kFirstInstant, kNewYork, kDaily) == kFirstInstant + kDay);
}

TEST_CASE("a grain is whole months, days or seconds", "[grid]") {
    for (const Span grain : kGrains) {
        CHECK(!check_grain(grain));
    }
    CHECK(check_grain({}) == GrainFault::not_positive);
    CHECK(check_grain({.months = 1, .days = -1}) == GrainFault::not_positive);
    CHECK(check_grain({.micros = -kMost64 - 1}) == GrainFault::not_positive);
    CHECK(check_grain({.months = 1, .days = 1}) == GrainFault::mixed);
    CHECK(check_grain({.days = 1, .micros = kHour}) == GrainFault::mixed);
    CHECK(check_grain({.micros = 1'500'000}) == GrainFault::fractional);
    CHECK(check_grain({.months = 12'001}) == GrainFault::too_long);
    CHECK(check_grain({kMost32, kMost32, kMost64}) == GrainFault::too_long);
}

TEST_CASE("a multiple of a grain has its boundaries on that grain's grid", "[grid]") {
    CHECK(is_multiple_of({.months = 12}, {.months = 3}));
    CHECK(is_multiple_of(kMonthly, kDaily));
    CHECK(is_multiple_of({.days = 7}, {.micros = 7 * kMinute}));
    CHECK(!is_multiple_of(kMonthly, {.days = 7}));
    CHECK(!is_multiple_of({.micros = kDay}, kDaily));
    for (const Span coarse : kGrains) {
        for (const Span fine : kGrains) {
            const Grid coarse_grid(coarse, kUtc);
            const Grid fine_grid(fine, kUtc);
            for (IntervalNo n = -3; n < 4 && is_multiple_of(coarse, fine); ++n) {
                const Instant boundary = coarse_grid.boundary(n);
                REQUIRE(fine_grid.boundary(fine_grid.floor(boundary)) == boundary);
            }
        }
    }
}

TEST_CASE("every time lies in the interval that floor names", "[grid]") {
    for (int seed = 0; seed < 1'000; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        const TestZone& zone = *random.pick(kZones);
        const Span grain = random.pick(kGrains);
        const auto origin =
            random.one_in(2) ? std::optional(random.awkward_time(zone, 2 * kDay)) : std::nullopt;
        const Grid grid(grain, zone, origin);

        const Instant time = random.awkward_time(zone, 2 * kDay);
        const int n = static_cast<int>(grid.floor(time));
        const WallClock zero = origin ? *origin + zone.offset_at(*origin) : at(2001, 1, 1);
        const Instant boundary =
            grain.micros != 0
                ? origin.value_or(zone.showings(zero).front()) + n * grain.micros
                : zone.showings(shifted(zero, n * grain.months, n * grain.days)).front();
        REQUIRE(grid.boundary(n) == boundary);
        for (const Instant probe : {time, boundary - 1, boundary, boundary + 1}) {
            check_rounding(grid, probe);
        }
    }
}

TEST_CASE("the grid holds at the ends of time, wherever its origin lies", "[grid]") {
    for (const Span grain : kGrains) {
        for (const TestZone* zone : {&kUtc, &kVienna, &kNewYork}) {
            for (const Instant origin :
                 {kDistantPast, kFirstInstant, Instant{0}, kLastInstant, kDistantFuture}) {
                CAPTURE(grain.months, grain.days, grain.micros, zone->offset_at(0), origin);
                const Grid grid(grain, *zone, origin);
                for (const Instant time : {kFirstInstant, Instant{0}, kLastInstant}) {
                    check_rounding(grid, time);
                }
                REQUIRE(grid.covering(Period{}) == kAllIntervals);
                REQUIRE(grid.period(kAllIntervals) == Period{});
                REQUIRE(grid.key(kBeforeAll, TimeType::date) == kDistantPast);
                REQUIRE(grid.key(kAfterAll, TimeType::wall_clock) == kDistantFuture);
            }
        }
    }
}

TEST_CASE("a day is as long as the zone's clock makes it", "[grid]") {
    CHECK(length_at({kDaily, kNewYork}, at(2025, 3, 9, 12)) == 23 * kHour);
    CHECK(length_at({kDaily, kNewYork}, at(2025, 11, 2, 12)) == 25 * kHour);
    CHECK(length_at({kDaily, kSkipsMidnight}, at(2025, 3, 29, 12)) == 24 * kHour);
    CHECK(length_at({kDaily, kSkipsMidnight}, at(2025, 3, 30, 12)) == 23 * kHour);
    CHECK(length_at({kDaily, kRepeatsMidnight}, at(2025, 11, 2, 4, 30)) == 25 * kHour);
    CHECK(length_at({{.micros = kDay}, kNewYork}, at(2025, 3, 9, 12)) == 24 * kHour);

    const Grid half_hours({.micros = 30 * kMinute}, kVienna);
    CHECK(half_hours.covering({at(2025, 10, 25, 22), at(2025, 10, 26, 23)}).size() == 50);
}

TEST_CASE("a day that the zone skips is an empty interval with a date of its own", "[grid]") {
    const Grid grid(kDaily, kSkipsADay);
    const Instant change = kSkipsADay.changes().front();
    const IntervalNo skipped = grid.floor(change - 1) + 1;
    CHECK(grid.period(only(skipped)) == Period{change, change});
    CHECK(grid.floor(change) == skipped + 1);
    CHECK(grid.key(skipped, TimeType::wall_clock) == at(2025, 12, 30));
    CHECK(grid.key(skipped + 1, TimeType::wall_clock) == at(2025, 12, 31));
}

TEST_CASE("the origin sets where weeks and months begin", "[grid]") {
    const Grid mondays({.days = 7}, kUtc);
    CHECK(mondays.boundary(mondays.floor(at(2025, 1, 5))) == at(2024, 12, 30));

    const Grid sundays({.days = 7}, kUtc, at(2030, 1, 6));
    CHECK(sundays.boundary(sundays.floor(at(2025, 1, 4))) == at(2024, 12, 29));
    CHECK(sundays.boundary(sundays.floor(at(2025, 1, 5))) == at(2025, 1, 5));

    const Grid month_ends(kMonthly, kUtc, at(2024, 1, 31));
    CHECK(month_ends.period({-2, 1}) == Period{at(2023, 11, 30), at(2024, 2, 29)});
    CHECK(month_ends.period({2, 13}) == Period{at(2024, 3, 31), at(2025, 2, 28)});
}

TEST_CASE("a period is rounded outward", "[grid]") {
    const Grid grid(kDaily, kUtc, at(2025, 1, 1));
    CHECK(grid.covering({at(2025, 1, 1, 10), at(2025, 1, 1, 11)}) == Range{0, 1});
    CHECK(grid.covering({at(2025, 1, 1), at(2025, 1, 2)}) == Range{0, 1});
    CHECK(grid.covering({at(2025, 1, 1) - 1, at(2025, 1, 2) + 1}) == Range{-1, 2});
}

TEST_CASE("boundaries become values of each type of time column, and back", "[grid]") {
    const Grid grid(kDaily, kSkipsMidnight);
    const IntervalNo n = grid.floor(at(2025, 3, 30, 12));
    CHECK(grid.key(n, TimeType::instant) == at(2025, 3, 30, 3));
    CHECK(grid.key(n, TimeType::wall_clock) == at(2025, 3, 30));
    CHECK(grid.key(n, TimeType::date) == 9'220);
    CHECK(grid.key(grid.floor(at(1999, 12, 31, 12)), TimeType::date) == -1);
    CHECK(Grid({.micros = kHour}, kKathmandu).key(1, TimeType::wall_clock) == at(2001, 1, 1, 1));

    for (const TimeType type : {TimeType::instant, TimeType::wall_clock, TimeType::date}) {
        CHECK(instant_of(grid.key(n, type), type, kSkipsMidnight) == at(2025, 3, 30, 3));
        CHECK(instant_of(kDistantPast, type, kVienna) == kDistantPast);
        CHECK(instant_of(kDistantFuture, type, kVienna) == kDistantFuture);
    }
    CHECK(instant_of(kMost32 - 1, TimeType::date, kVienna) == kDistantFuture);
}
