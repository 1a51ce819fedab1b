#include "core/lag.h"

#include <random>

#include "common/catch.h"
#include "core/change_times.h"
#include "core/ledger.h"
#include "core/schedule.h"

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

TEST_CASE("only a new change shortens a failing model's rest", "[lag]") {
    const Instant tried_at = kDay;
    const Instant retry_at = tried_at + back_off(1);
    CHECK(time_to_retry(1, retry_at, tried_at - 1, tried_at + 5) == kDistantFuture);
    CHECK(time_to_retry(1, retry_at, tried_at + 1, tried_at + 5) == tried_at + kSecond);
    CHECK(time_to_retry(1, retry_at, tried_at - 1, retry_at + 5) == retry_at);
    CHECK(time_to_retry(99, tried_at + kHour, tried_at + 1, tried_at + 5) ==
          tried_at + 2 * kMinute);
}

TEST_CASE("a refresh that gets nowhere is tried ever more rarely, and then given up", "[lag]") {
    Stalls stalls;
    const Instant due = 7;
    Instant now = due;
    std::int64_t last_pause = 0;
    int tries = 0;
    for (Instant next = stalls.postponed(1, due); next != kDistantFuture;
         next = stalls.postponed(1, due)) {
        REQUIRE(next - now >= 2 * last_pause);
        REQUIRE(++tries <= 10);
        last_pause = next - now;
        stalls.note_try(1, due, now = next);
    }
    CHECK(last_pause > kSecond);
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
