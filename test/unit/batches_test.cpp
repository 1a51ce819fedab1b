#include "core/batches.h"

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

// Works through what is owed in batches, of which those that touch `bad` fail. Counts them.
int run(Ledger& ledger, const Outlook& outlook, const RangeSet& bad,
        std::optional<std::int64_t> batch_size) {
    Batches batches(order_of_work(ledger.owed(outlook).keys(), ledger.failures),
                    ledger.failures.keys(), batch_size);
    int count = 0;
    for (; const auto batch = batches.next(); ++count) {
        REQUIRE((!batch->empty() && batch->size() <= batch_size.value_or(kAfterAll)));
        if ((bad & *batch).empty()) {
            REQUIRE((ledger.built & *batch).empty());
            ledger.record_success(*batch, outlook, 1);
            batches.succeeded(*batch, batch->size() * kSecond / 100);
        } else {
            if (batch->size() == 1) {
                ledger.record_failure(*batch, "bad");
            }
            batches.failed(*batch);
        }
    }
    return count;
}

} // namespace

TEST_CASE("every interval is tried, and a bad one holds back no other", "[batches]") {
    for (int seed = 0; seed < 25; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        const Range all{0, random.between(1, 100)};
        const int rarity = random.pick<int>({1, 2, 10, 50});
        RangeSet bad;
        for (IntervalNo n = 0; n < all.end; ++n) {
            bad.add(random.one_in(rarity) ? only(n) : Range{});
        }
        Ledger ledger;
        run(ledger, outlook_at(all.end), bad,
            random.one_in(2) ? std::optional(random.between(1, 30)) : std::nullopt);
        REQUIRE(ledger.built == RangeSet(all) - bad);
        REQUIRE(ledger.failures.keys() == bad);
    }
}

TEST_CASE("hundreds of scattered failures hold back nothing", "[batches]") {
    RangeSet bad;
    for (IntervalNo n = 0; n < 600; n += 100) {
        bad.add({n, n + 99});
    }
    Ledger ledger;
    run(ledger, outlook_at(600), bad, std::nullopt);
    CHECK(ledger.built == RangeSet({0, 600}) - bad);
}

TEST_CASE("a run in which everything fails ends early", "[batches]") {
    Ledger ledger;
    CHECK(run(ledger, outlook_at(1'000'000), kAllIntervals, std::nullopt) < 1'000);
}

TEST_CASE("a long stretch of bad intervals starves neither new work nor a retry", "[batches]") {
    Ledger ledger;
    for (int round = 0; round < 3; ++round) {
        run(ledger, outlook_at(510), Range{0, 500}, std::nullopt);
    }
    CHECK(ledger.built == Range{500, 510});

    for (int round = 0; round < 3; ++round) {
        run(ledger, outlook_at(511), Range{0, 499}, std::nullopt);
    }
    CHECK(ledger.built == Range{499, 511});
}

TEST_CASE("batches grow while they are quick and shrink when they are slow", "[batches]") {
    const auto settled_size = [](std::optional<std::int64_t> fixed, std::int64_t micros_each) {
        Batches batches({{0, 100'000'000}}, {}, fixed);
        Range batch;
        for (int n = 0; n < 8; ++n) {
            batch = batches.next().value();
            batches.succeeded(batch, batch.size() * micros_each);
        }
        CHECK(batches.intervals_left() == 100'000'000 - batch.end);
        return batch.size();
    };
    CHECK(settled_size(std::nullopt, 0) > 10'000);
    CHECK(settled_size(std::nullopt, kSecond / 100) == 500);
    CHECK(settled_size(std::nullopt, kMinute) == 1);
    CHECK(settled_size(7, 0) == 7);
    CHECK(settled_size(7, kMinute) == 7);
}
