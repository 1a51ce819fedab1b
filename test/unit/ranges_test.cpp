#include <map>
#include <set>

#include "common/catch.h"
#include "core/ranges.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

using Members = std::set<IntervalNo>;

constexpr IntervalNo kEdge = 30; // beyond every range that is drawn

struct Twins {
    RangeSet set;
    Members members;
};

// Some of the ranges are empty or backward.
Twins random_set(Random& random) {
    Twins twins;
    for (auto count = random.between(0, 6); count > 0; --count) {
        const IntervalNo first = random.between(-20, 15);
        const Range range{first, first + random.between(-2, 9)};
        twins.set.add(range);
        for (IntervalNo n = range.first; n < range.end; ++n) {
            twins.members.insert(n);
        }
    }
    return twins;
}

// The fewest ranges that hold exactly the numbers that pass.
template <typename Test>
std::vector<Range> runs_of(const Test& passes) {
    std::vector<Range> runs;
    for (IntervalNo n = -kEdge; n < kEdge; ++n) {
        if (passes(n) && !passes(n - 1)) {
            runs.push_back({n, n + 1});
        } else if (passes(n)) {
            ++runs.back().end;
        }
    }
    return runs;
}

} // namespace

TEST_CASE("a range set agrees with a set of numbers", "[ranges]") {
    for (int seed = 0; seed < 150; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        const Twins a = random_set(random);
        const Twins b = random_set(random);
        const auto in_a = [&](IntervalNo n) { return a.members.contains(n); };
        const auto in_b = [&](IntervalNo n) { return b.members.contains(n); };

        REQUIRE(a.set.ranges() == runs_of(in_a));
        REQUIRE(runs_of([&](auto n) { return a.set.contains(n); }) == runs_of(in_a));
        REQUIRE(a.set.size() == std::ssize(a.members));
        REQUIRE(a.set.empty() == a.members.empty());
        REQUIRE(a.set.hull() == (a.members.empty()
                                     ? Range{kAfterAll, kBeforeAll}
                                     : Range{*a.members.begin(), *a.members.rbegin() + 1}));
        REQUIRE((a.set | b.set).ranges() == runs_of([&](auto n) { return in_a(n) || in_b(n); }));
        REQUIRE((a.set & b.set).ranges() == runs_of([&](auto n) { return in_a(n) && in_b(n); }));
        REQUIRE((a.set - b.set).ranges() == runs_of([&](auto n) { return in_a(n) && !in_b(n); }));
        REQUIRE((RangeSet(a.set) -= b.set) == a.set - b.set);
    }
}

TEST_CASE("a range set can be combined with itself", "[ranges]") {
    RangeSet set = RangeSet({1, 3}) | Range{5, 9};
    const RangeSet& same = set;
    set |= same;
    CHECK(set.ranges() == std::vector<Range>{{1, 3}, {5, 9}});
    set -= same;
    CHECK(set.empty());
}

TEST_CASE("a range set holds all intervals without overflow", "[ranges]") {
    const RangeSet rest = RangeSet(kAllIntervals) - only(0);
    CHECK(rest.ranges() == std::vector<Range>{{kBeforeAll, 0}, {1, kAfterAll}});
    CHECK(rest.size() == (std::int64_t{1} << 61) - 1);
    CHECK((rest | only(0)) == RangeSet(kAllIntervals));
    CHECK(RangeSet(RangeSet().hull()).empty());
}

TEST_CASE("a range map agrees with a map of numbers", "[ranges]") {
    for (int seed = 0; seed < 40; ++seed) {
        Random random(seed);
        RangeMap<std::int64_t> map;
        std::map<IntervalNo, std::int64_t> naive;
        for (int step = 0; step < 12; ++step) {
            CAPTURE(seed, step);
            const Twins where = random_set(random);
            if (random.one_in(3)) {
                map.erase(where.set);
                std::erase_if(naive,
                              [&](auto& item) { return where.members.contains(item.first); });
            } else {
                const std::int64_t value = random.between(1, 3);
                map.set(where.set, value);
                for (const IntervalNo n : where.members) {
                    naive[n] = value;
                }
            }

            std::vector<RangeMap<std::int64_t>::Entry> entries;
            for (const auto& [n, value] : naive) {
                if (entries.empty() || entries.back().range.end != n ||
                    entries.back().value != value) {
                    entries.push_back({{n, n}, value});
                }
                ++entries.back().range.end;
            }
            REQUIRE(map.entries() == entries);
            REQUIRE(map.keys().ranges() == runs_of([&](auto n) { return naive.contains(n); }));
            const IntervalNo n = random.between(-kEdge, kEdge);
            REQUIRE(map.at(n) == (naive.contains(n) ? std::optional(naive[n]) : std::nullopt));
        }
    }
}
