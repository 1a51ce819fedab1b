#include "common/catch.h"
#include "core/alarms.h"

using namespace strata::core;

TEST_CASE("alarms are served oldest first, and a database keeps its place in the queue",
          "[alarms]") {
    Alarms alarms;
    CHECK(alarms.set({.database = 1}));
    CHECK(!alarms.first());

    alarms.set({.database = 2, .is_queued = true, .due = 10});
    alarms.set({.database = 3, .due = 20});
    alarms.set({.database = 2, .due = 30});
    CHECK(alarms.first()->database == 2);
    CHECK(alarms.has_queue());

    CHECK(alarms.take(2)->due == 10);
    CHECK(!alarms.take(2));
    CHECK(!alarms.has_queue());
    CHECK(alarms.first()->database == 3);
}

TEST_CASE("only an alarm that is never due makes room for another", "[alarms]") {
    Alarms alarms;
    alarms.set({.database = 1});
    for (std::uint32_t database = 2; database <= Alarms::kMost + 1; ++database) {
        REQUIRE(alarms.set({.database = database, .due = database}));
    }
    CHECK(!alarms.find(1));
    CHECK(!alarms.set({.database = 1, .due = 0}));
    CHECK(alarms.set({.database = 9, .due = 0}));
    CHECK(alarms.first()->database == 9);
}

TEST_CASE("an idle worker stays for what is about to be due", "[alarms]") {
    Stay stay{.started = 0,
              .active_at = kSecond,
              .next_due = kHour,
              .idle_time = 10 * kSecond,
              .must_keep_looking = false};
    CHECK(stay.idle_from(kMinute) == 11 * kSecond);
    CHECK(stay.idle_from(kHour - kSecond / 2) == kDistantFuture);
    stay.must_keep_looking = true;
    CHECK(stay.idle_from(kMinute) == kDistantFuture);
}
