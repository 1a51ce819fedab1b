#include "core/schedule.h"

#include <set>

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

constexpr Span kHourly{.micros = kHour};
constexpr Span kDaily{.days = 1};
constexpr Span kMonthly{.months = 1};

ScheduleEntry once(Instant time) {
    return {std::nullopt, time};
}

// The ticks at which a model is due, if each refresh succeeds at once.
std::vector<Instant> refreshes(Schedule schedule, Period period, std::int64_t tick) {
    std::vector<Instant> times;
    Instant served_until = period.from;
    for (Instant now = period.from; now < period.to; now += tick) {
        if (schedule.is_due(served_until, now)) {
            times.push_back(now);
            schedule.serve(now);
            served_until = now;
        }
    }
    return times;
}

std::size_t size_after_adding(ScheduleEntry first, ScheduleEntry second) {
    Schedule schedule({first}, kNewYork);
    schedule.add(second);
    return schedule.entries().size();
}

} // namespace

TEST_CASE("the next time is the earliest that any entry lists", "[schedule]") {
    const std::vector<Span> spans = {{.micros = 7 * kHour}, kDaily,   {.days = 7}, kMonthly,
                                     {0, 1, kHour},         {1, 1, 0}};
    for (int seed = 0; seed < 100; ++seed) {
        Random random(seed);
        const TestZone& zone = *random.pick(kZones);
        const Instant centre = random.awkward_time(zone, kDay);
        Schedule schedule({}, zone);
        std::set<Instant> times;
        for (int count = 0; count < 3; ++count) {
            const Instant anchor = centre + random.between(-3 * kDay, 3 * kDay);
            times.insert(anchor);
            if (count > 0 && random.one_in(2)) {
                schedule.add(once(anchor));
                continue;
            }
            const Span every = random.pick(spans);
            schedule.add({every, anchor});
            for (int n = -25; n <= 25; ++n) {
                const WallClock reading =
                    shifted(anchor + zone.offset_at(anchor), n * every.months, n * every.days);
                const bool elapses = n == 0 || (every.months == 0 && every.days == 0);
                times.insert((elapses ? anchor : zone.showings(reading).front()) +
                             n * every.micros);
            }
        }
        for (int probe = 0; probe < 10; ++probe) {
            const Instant after = centre + random.between(-3 * kDay, 3 * kDay);
            const Instant expected = *times.lower_bound(after);
            CAPTURE(seed, after);
            REQUIRE(schedule.next(after) == expected);
            REQUIRE(schedule.next(expected) == expected);
        }
    }
}

TEST_CASE("all entries take effect, and the last single time ends no other", "[schedule]") {
    const auto hour = [](int n) { return at(2025, 6, 1, n); };
    const Schedule schedule({{Span{.micros = 10 * kHour}, hour(0)},
                             {kDaily, at(2031, 1, 1, 9)},
                             once(hour(3)),
                             once(hour(5))},
                            kUtc);
    CHECK(refreshes(schedule, {hour(0), hour(36)}, 30 * kMinute) ==
          std::vector{hour(3), hour(5), hour(9), hour(10), hour(20), hour(30), hour(33)});
}

TEST_CASE("a daily time fires once a day through both clock changes", "[schedule]") {
    for (const TestZone* zone : {&kLondon, &kNewYork}) {
        for (const int minutes : {9 * 60, 90, 150}) {
            const Schedule schedule({{kDaily, at(2025, 1, 1, 0, minutes) - zone->offset_at(0)}},
                                    *zone);
            for (const Instant change : zone->changes()) {
                CAPTURE(minutes, change);
                const WallClock first_day = change / kDay * kDay - 2 * kDay;
                std::vector<Instant> expected;
                for (int day = 0; day < 5; ++day) {
                    expected.push_back(
                        zone->showings(first_day + day * kDay + minutes * kMinute).front());
                }
                const Period days{expected.front() - kHour, expected.back() + 3 * kHour};
                CHECK(refreshes(schedule, days, 30 * kMinute) == expected);
            }
        }
    }
}

TEST_CASE("the 31st does not drift", "[schedule]") {
    const Schedule schedule({{kMonthly, at(2024, 1, 31, 9)}}, kUtc);
    for (int month = -12; month <= 24; ++month) {
        CHECK(schedule.next(at(2024, month, 1)) == at(2024, month + 1, 0, 9));
    }
}

TEST_CASE("a slow refresh does not move the next one", "[schedule]") {
    const Schedule schedule({{kDaily, at(2025, 6, 1, 1)}}, kUtc);
    const Instant began = at(2025, 6, 10, 1);
    CHECK(schedule.next(began + 4 * kHour) == began + kDay);
    CHECK(!schedule.is_due(began, began + kDay - 1));
    CHECK(schedule.is_due(began, began + kDay));
}

TEST_CASE("a model stays due until it is served, and catches up once", "[schedule]") {
    const Schedule schedule({{kHourly, 0}}, kUtc);
    const Instant back = at(2025, 6, 1, 0, 10);
    CHECK(schedule.is_due(at(2025, 1, 1), back));
    CHECK(schedule.is_due(at(2025, 1, 1), back + kMinute));
    CHECK(!schedule.is_due(back, back + kMinute));
    CHECK(Schedule({}, kUtc).is_due(back, back));
}

TEST_CASE("a past single time is due at once, and then the schedule is spent", "[schedule]") {
    const Instant now = at(2025, 6, 1);
    Schedule schedule({once(now - kDay), once(now + kDay)}, kUtc);
    CHECK(schedule.is_due(now - kHour, now));
    schedule.serve(now);
    CHECK(!schedule.is_due(now, now + kHour));
    CHECK(!schedule.is_spent());

    schedule.serve(now + kDay);
    schedule.add(once(now + kDay));
    CHECK(schedule.is_spent());
    CHECK(!schedule.is_due(now + kDay, kLastInstant));
    CHECK(!schedule.next(now + kDay + 1));

    schedule.add({kDaily, now});
    schedule.serve(kLastInstant);
    CHECK(!schedule.is_spent());
    CHECK(!Schedule({}, kUtc).is_spent());
}

TEST_CASE("an entry is added unless one gives the same times", "[schedule]") {
    const Instant winter = at(2025, 1, 31, 14);
    CHECK(size_after_adding(once(winter), once(winter)) == 1);
    CHECK(size_after_adding(once(winter), once(winter + 1)) == 2);
    CHECK(size_after_adding({kHourly, winter}, {kHourly, winter - 500 * kHour}) == 1);
    CHECK(size_after_adding({kHourly, winter}, {kHourly, winter + kMinute}) == 2);
    CHECK(size_after_adding({kDaily, winter}, {kDaily, at(2025, 7, 1, 13)}) == 1);
    CHECK(size_after_adding({kDaily, winter}, {Span{.micros = kDay}, winter}) == 2);
    CHECK(size_after_adding({kMonthly, winter}, {kMonthly, at(2025, 12, 31, 14)}) == 1);

    // These meet only on a clamped day, and in a skipped hour.
    CHECK(size_after_adding({kMonthly, winter}, {kMonthly, at(2025, 2, 28, 14)}) == 2);
    CHECK(size_after_adding({kDaily, at(2025, 3, 8, 7, 30)}, {kDaily, at(2025, 3, 9, 7, 30)}) == 2);

    const Schedule schedule({{kDaily, winter}, once(winter)}, kUtc);
    CHECK(schedule.repeats_every(kDaily));
    CHECK(!schedule.repeats_every(kHourly));
}

TEST_CASE("a schedule holds at the ends of time, wherever its anchor lies", "[schedule]") {
    for (const Span every : {Span{.micros = kSecond}, kDaily, Span{.months = 12'000}}) {
        for (const TestZone* zone : {&kVienna, &kNewYork}) {
            for (const Instant anchor : {kFirstInstant, Instant{0}, kLastInstant}) {
                CAPTURE(every.months, every.days, anchor);
                const Schedule schedule({{every, anchor}}, *zone);
                const Instant next = schedule.next(1).value();
                CHECK((next >= 1 && next <= every.nominal() + kDay));
                CHECK(schedule.next(kFirstInstant).value() <= anchor);
                CHECK(schedule.next(kLastInstant).value_or(kLastInstant) == kLastInstant);
                CHECK(!schedule.next(kDistantFuture));
                CHECK(schedule.is_due(kDistantPast, 0));
            }
            CHECK(!Schedule({{every, kDistantPast}, {every, kDistantFuture}}, *zone).next(0));
        }
    }
}

TEST_CASE("every runs from a second to a thousand years", "[schedule]") {
    CHECK(is_valid_every({.micros = kSecond}));
    CHECK(is_valid_every({1, 1, 1}));
    CHECK(is_valid_every({.months = 12'000}));
    CHECK(!is_valid_every({}));
    CHECK(!is_valid_every({.micros = kSecond - 1}));
    CHECK(!is_valid_every({.months = 1, .days = -1}));
    CHECK(!is_valid_every({.days = std::numeric_limits<std::int32_t>::max()}));
    CHECK(!is_valid_every({.micros = std::numeric_limits<std::int64_t>::max()}));
}

TEST_CASE("the pause after a failure grows to an hour", "[schedule]") {
    CHECK(back_off(0) == 0);
    CHECK((back_off(1) > 0 && back_off(1) < kMinute));
    for (std::int64_t failures = 2; failures < 100; ++failures) {
        CHECK(back_off(failures) == std::min(2 * back_off(failures - 1), kHour));
    }
    CHECK(back_off(std::numeric_limits<std::int64_t>::max()) == kHour);
}
