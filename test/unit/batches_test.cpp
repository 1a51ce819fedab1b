#include "core/batches.h"

#include <numeric>

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

Outlook outlook_at(IntervalNo horizon) {
    return {{0, kAfterAll}, horizon, 0, false, {}};
}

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
            batches.succeeded(batch->size() * kSecond / 100);
        } else {
            if (batch->size() == 1) {
                ledger.record_failure(*batch, "bad");
            }
            batches.failed();
        }
    }
    return count;
}

// A query on a simulated clock.
struct Query {
    std::int64_t overhead;
    std::int64_t each;

    std::int64_t time(const RangeSet& batch) const { return overhead + each * batch.size(); }

    // A planner that sees all that the query does.
    PlannedCost plan() const {
        return [*this](Range range) { return static_cast<double>(time(range)) / 10; };
    }
};

// How long each batch took.
std::vector<std::int64_t> durations(const RangeSet& owed, Query query, PlannedCost cost = {}) {
    Batches batches(owed.ranges(), {}, std::nullopt, std::move(cost));
    std::vector<std::int64_t> result;
    RangeSet done;
    while (const auto batch = batches.next()) {
        result.push_back(query.time(*batch));
        batches.succeeded(result.back());
        done |= *batch;
    }
    CHECK(done == owed);
    return result;
}

RangeSet every_other(IntervalNo end) {
    RangeSet result;
    for (IntervalNo n = 0; n < end; n += 2) {
        result.add(only(n));
    }
    return result;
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
        RangeSet batch;
        for (int n = 0; n < 8; ++n) {
            batch = batches.next().value();
            batches.succeeded(batch.size() * micros_each);
        }
        CHECK(batches.intervals_left() == 100'000'000 - batch.hull().end);
        return batch.size();
    };
    CHECK(settled_size(std::nullopt, 0) > 10'000);
    CHECK(settled_size(std::nullopt, kSecond / 100) == 500);
    CHECK(settled_size(std::nullopt, kMinute) == 1);
    CHECK(settled_size(7, 0) == 7);
    CHECK(settled_size(7, kMinute) == 7);
}

TEST_CASE("a query's overhead is paid only a few times", "[batches]") {
    for (const bool is_planned : {false, true}) {
        const auto calls = [&](IntervalNo count, Query query) {
            return durations(Range{0, count}, query, is_planned ? query.plan() : nullptr).size();
        };
        CAPTURE(is_planned);
        CHECK(calls(366, {5'500'000, 100}) == 2);
        CHECK(calls(366, {2 * kSecond, 100}) == 2);
        CHECK(calls(3'650, {5'500'000, 100}) <= 4);
        CHECK(calls(366, {kMinute, 100}) <= 5);
    }
}

TEST_CASE("an overhead beside other work at most doubles the time", "[batches]") {
    for (const std::int64_t overhead : {kSecond, 6 * kSecond, kMinute}) {
        for (const IntervalNo count : {30, 366, 10'000}) {
            CAPTURE(overhead, count);
            const Query query{overhead, 4 * overhead / count};
            const auto taken = durations(Range{0, count}, query);
            CHECK(std::accumulate(taken.begin(), taken.end(), std::int64_t{0}) <=
                  2 * query.time(Range{0, count}));
        }
    }
}

TEST_CASE("a slow query without overhead keeps to short batches", "[batches]") {
    const Query query{0, kSecond / 2};
    CHECK(std::ranges::max(durations(Range{0, 366}, query, query.plan())) <= 5 * kSecond);

    // If the plan does not show it, one batch finds out.
    for (const IntervalNo count : {366, 5'000}) {
        const auto taken = durations(Range{0, count}, query);
        CHECK(std::ranges::max(taken) <= 10 * kMinute);
        CHECK(std::ranges::count_if(taken, [](auto time) { return time > 5 * kSecond; }) == 1);
    }
}

TEST_CASE("separate ranges share batches", "[batches]") {
    CHECK(durations(every_other(8'000), {kSecond / 100, 100}).size() == 6);
}

TEST_CASE("a failed batch is split in the order of work", "[batches]") {
    Batches batches({only(9), {0, 3}, {4, 6}}, {}, 4);
    CHECK(batches.next() == (RangeSet(only(9)) | Range{0, 3}));
    batches.failed();
    CHECK(batches.next() == (RangeSet(only(9)) | only(0)));
    CHECK(batches.next() == RangeSet({1, 3}));
    CHECK(batches.next() == RangeSet({4, 6}));
}

TEST_CASE("retries share no batch with first attempts", "[batches]") {
    Batches batches({only(3), only(5), {0, 3}}, RangeSet(only(3)) | only(5), std::nullopt);
    CHECK(batches.next() == (RangeSet(only(3)) | only(5)));
    CHECK(batches.next() == RangeSet({0, 3}));
}

TEST_CASE("intervals that are held back are left out, and all others go on", "[batches]") {
    Batches batches({{0, 12}}, {}, 4);
    CHECK(batches.next() == RangeSet({0, 4}));
    batches.held_back(RangeSet({0, 2}) | Range{3, 6});
    CHECK(batches.next() == RangeSet(only(2)));
    CHECK(batches.next() == RangeSet({6, 10}));

    // A batch that has none of them must not come back as it was, or the run would never end.
    batches.held_back(only(11));
    CHECK(batches.next() == RangeSet({6, 8}));
    CHECK(batches.next() == RangeSet({8, 10}));
    CHECK(batches.next() == RangeSet(only(10)));
    CHECK(!batches.next());
}
