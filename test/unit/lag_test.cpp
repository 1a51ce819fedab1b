#include "core/lag.h"

#include <random>

#include "common/catch.h"
#include "core/change_times.h"
#include "core/ledger.h"
#include "core/schedule.h"
#include "unit/fixtures.h"

using namespace strata::core;

TEST_CASE("an interval keeps its earliest time, and coarsening never makes it later", "[lag]") {
    std::mt19937 random(16);
    for (int round = 0; round < 100; ++round) {
        std::vector<Instant> expected(60, kDistantFuture);
        ChangeTimes times;
        for (int change = 0; change < 20; ++change) {
            const IntervalNo first = random() % 55;
            const Range range{first, first + 1 + static_cast<IntervalNo>(random() % 5)};
            const Instant time = random() % 1000;
            note_time(times, range, time);
            for (IntervalNo n = range.first; n < range.end; ++n) {
                expected[n] = std::min(expected[n], time);
            }
        }
        ChangeTimes coarse = times;
        coarsen(coarse, 3);
        REQUIRE(coarse.entries().size() <= 3);
        REQUIRE(earliest(coarse, kAllIntervals) == std::ranges::min(expected));
        for (IntervalNo n = 0; n < 60; ++n) {
            REQUIRE(earliest(times, only(n)) == expected[n]);
            REQUIRE(earliest(coarse, only(n)) <= expected[n]);
        }
    }
}

TEST_CASE("a ledger stores the times of its debts and of its open interval", "[lag]") {
    Ledger ledger;
    ledger.built = Range{0, 5};
    ledger.query_versions.set(Range{0, 6}, 1);
    ledger.changed = only(1);
    ledger.restated = only(9);
    ledger.changed_at.set(Range{0, 8}, 100);

    ChangeTimes expected;
    expected.set(RangeSet(only(1)) | only(5), 100);
    expected.set(only(9), 200);
    CHECK(ledger.times_to_store(200) == expected);
}

TEST_CASE("the worker retries after a pause that doubles up to two minutes", "[lag]") {
    const auto pause = [](std::int64_t failures) {
        return Retry{failures, kDay + back_off(failures)}.by_worker() - kDay;
    };
    CHECK(pause(1) == kSecond);
    CHECK(pause(2) == 2 * kSecond);
    CHECK(pause(7) == 64 * kSecond);
    CHECK(pause(1'000'000) == 2 * kMinute);
    CHECK(Retry{1, kDistantPast}.by_worker() == kDistantPast);
}

TEST_CASE("a slow try that fails is followed by a pause that is longer than it", "[lag]") {
    const Retry counted{1, kDay + back_off(1)};
    CHECK(counted.has_failed_since(kDay));
    CHECK_FALSE(counted.has_failed_since(kDay + 1));
    CHECK_FALSE(Retry{0, kDistantFuture}.has_failed_since(kDay));
    CHECK(counted.after_try(kDay, kDay + kHour).by_worker() == kDay + 2 * kHour + kSecond);
}

TEST_CASE("a refresh that gets nowhere is tried ever more rarely, but never given up", "[lag]") {
    Stalls stalls;
    const Instant due = 7;
    Instant now = due;
    std::int64_t last_pause = 0;
    for (int tries = 0; tries < 100; ++tries) {
        const Instant next = stalls.postponed(1, due);
        REQUIRE(next - now >= std::min(2 * last_pause, kMinute));
        REQUIRE(next - now <= 2 * kMinute);
        last_pause = next - now;
        stalls.note_try(1, due, now = next);
    }
    CHECK(last_pause > kMinute);
    CHECK(stalls.postponed(1, due + 1) == due + 1);
    CHECK(stalls.postponed(2, due) == due);
}

TEST_CASE("calls do not wake the worker before a new change could be due", "[lag]") {
    Findings findings{.began = 0, .ended = 1'000, .soonest_new_due = kSecond / 2};
    CHECK(next_look(findings).if_called == kSecond / 2);
    CHECK(next_look(findings).at_latest == 1'000 + kSecond);

    findings.soonest_new_due = 0;
    CHECK(next_look(findings).if_called == 5'000);

    findings.has_prepared = true;
    CHECK(next_look(findings).at_latest == 51'000);

    findings.next_due = 2'000;
    CHECK(next_look(findings).if_called == 2'000);
    CHECK(next_look(findings).at_latest == 2'000);
}

TEST_CASE("an assessment is relied on by its cost, within a share of the lag", "[lag]") {
    constexpr std::int64_t kCost = kSecond / 100;
    CHECK(assessment_expires(0, kCost, kDay, kDay) == 20 * kSecond);
    CHECK(assessment_expires(0, kCost, kDay, 16 * kSecond) == kSecond);
    CHECK(assessment_expires(0, kCost, 5, kDay) == 5);
    CHECK(assessment_expires(0, kCost, kDay, 0) == 0);

    // With nothing pending, any commit may make the model due.
    CHECK(assessment_expires(0, kCost, kDistantFuture, kDay) == kDistantPast);
}

TEST_CASE("overlapping entries give each interval its earliest time", "[lag]") {
    using Entries = std::vector<ChangeTimes::Entry>;
    const Entries logged{{{4, 6}, 10}, {{0, 10}, 30}, {{5, 12}, 20}, {{20, 21}, 5}, {{4, 5}, 40}};
    CHECK(earliest_times(logged, 9).entries() ==
          Entries{{{0, 4}, 30}, {{4, 6}, 10}, {{6, 12}, 20}, {{20, 21}, 5}});
    CHECK(earliest_times(logged, 2).entries() == Entries{{{0, 6}, 10}, {{6, 21}, 5}});
}

TEST_CASE("time alone gets a refresh a second, and a tenth of the time", "[lag]") {
    CHECK(end_of_rest(0, kSecond / 100) == kSecond);
    CHECK(end_of_rest(0, kMinute) == 10 * kMinute);
    CHECK(due_by_time(kDistantPast, kHour) == kHour + kSecond);
    CHECK(due_by_time(kDay, kHour) == kDay);
}

TEST_CASE("the next boundary follows the offset, and the model's start and stop", "[lag]") {
    using strata::test::at;
    const strata::test::TestZone utc(0);
    const Grid days({.days = 1}, utc);
    const Range life{days.floor(at(2025, 1, 10)), days.floor(at(2025, 1, 20))};
    const Span delay{.micros = 2 * kHour};
    CHECK(next_boundary(days, life, delay, at(2025, 1, 1)) == at(2025, 1, 10, 2));
    CHECK(next_boundary(days, life, delay, at(2025, 1, 15, 1)) == at(2025, 1, 15, 2));
    CHECK(next_boundary(days, life, delay, at(2025, 1, 15, 2)) == at(2025, 1, 16, 2));
    CHECK(next_boundary(days, life, delay, at(2025, 1, 20, 1)) == at(2025, 1, 20, 2));
    CHECK(next_boundary(days, life, delay, at(2025, 1, 20, 2)) == kDistantFuture);
}
