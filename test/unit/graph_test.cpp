// The graph of models: their order, and which of an input's time each interval reads.
#include "core/graph.h"

#include <set>

#include "common/catch.h"
#include "core/reach.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

using Graph = std::vector<std::vector<NodeId>>;

// The nodes at the ends of all walks that are one step longer.
std::set<NodeId> step_from(const std::set<NodeId>& nodes, const Graph& graph) {
    std::set<NodeId> next;
    for (const NodeId node : nodes) {
        next.insert(graph[node].begin(), graph[node].end());
    }
    return next;
}

template <typename T>
std::ptrdiff_t position(const std::vector<T>& items, T item) {
    return std::find(items.begin(), items.end(), item) - items.begin();
}

// All that [a - before, b + after) can mean: for instants or for readings, at either showing.
Period naive_reads(const Grid& grid, const TestZone& zone, Margins margins, IntervalNo n) {
    const auto moved = [&](IntervalNo edge, Span span, int sign) {
        const Instant time = grid.boundary(edge);
        std::vector<Instant> meanings;
        if (span.months == 0 && span.days == 0) {
            return time + sign * span.micros;
        }
        for (const WallClock reading :
             {time + zone.offset_at(time), grid.key(edge, TimeType::wall_clock)}) {
            const auto showings =
                zone.showings(shifted(reading, sign * span.months, sign * span.days));
            meanings.insert(meanings.end(), showings.begin(), showings.end());
        }
        const auto [least, most] = std::minmax_element(meanings.begin(), meanings.end());
        return (sign < 0 ? *least : *most) + sign * span.micros;
    };
    return {moved(n, margins.before, -1), moved(n + 1, margins.after, 1)};
}

} // namespace

TEST_CASE("models follow their inputs, or a cycle is named", "[graph]") {
    int cycles = 0;
    for (int seed = 0; seed < 300; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        Graph graph(random.between(2, 12));
        const auto any_node = [&] { return NodeId(random.between(0, std::ssize(graph) - 1)); };
        for (auto edges = random.between(0, 25); edges > 0; --edges) {
            const NodeId reader = any_node();
            const NodeId input = any_node();
            if (reader < input || random.one_in(8)) {
                graph[reader].push_back(input);
            }
        }
        const std::vector<NodeId> roots = {any_node(), any_node(), any_node()};

        // Only a cycle allows a walk with more nodes than the graph has.
        std::set<NodeId> reached;
        std::size_t depth = 0;
        for (std::set<NodeId> ends(roots.begin(), roots.end());
             !ends.empty() && depth <= graph.size(); ends = step_from(ends, graph), ++depth) {
            reached.insert(ends.begin(), ends.end());
        }

        std::set<NodeId> asked;
        const Ordering result = dependency_order(roots, [&](NodeId node) {
            REQUIRE(asked.insert(node).second);
            return graph[node];
        });
        if (depth > graph.size()) {
            ++cycles;
            REQUIRE(result.order.empty());
            REQUIRE(result.cycle.size() >= 2);
            REQUIRE(result.cycle.front() == result.cycle.back());
            for (std::size_t i = 1; i < result.cycle.size(); ++i) {
                REQUIRE(step_from({result.cycle[i - 1]}, graph).contains(result.cycle[i]));
            }
            continue;
        }
        REQUIRE(result.cycle.empty());
        REQUIRE(result.depth == depth);
        REQUIRE(result.order.size() == reached.size());
        for (const NodeId node : reached) {
            REQUIRE(position(result.order, node) < std::ssize(result.order));
            for (const NodeId input : graph[node]) {
                REQUIRE(position(result.order, input) < position(result.order, node));
            }
        }
    }
    CHECK((cycles > 30 && cycles < 270));
}

TEST_CASE("a diamond is ordered as its inputs are listed", "[graph]") {
    const Graph diamond = {{2, 1}, {3}, {3}, {}};
    const auto inputs_of = [&](NodeId node) { return diamond[node]; };
    CHECK(dependency_order({0}, inputs_of).order == std::vector<NodeId>{3, 2, 1, 0});
    CHECK(dependency_order({}, inputs_of).depth == 0);
}

TEST_CASE("a very deep graph with very many paths is measured", "[graph]") {
    const Ordering result = dependency_order({20'000}, [](NodeId node) {
        return node < 2 ? std::vector<NodeId>{} : std::vector<NodeId>{node - 1, node - 2};
    });
    CHECK(result.depth == 20'000);
    CHECK(result.order.size() == 20'001);
}

TEST_CASE("reach agrees with looking at every interval", "[reach]") {
    const std::vector<Span> grains = {{.micros = 20 * kMinute},
                                      {.micros = kHour},
                                      {.micros = 5 * kHour},
                                      {.days = 1},
                                      {.days = 7},
                                      {.months = 1}};
    const std::vector<Span> spans = {
        {}, {.micros = 90 * kMinute}, {.days = 1}, {.days = 6}, {.months = 1}, {1, 2, kHour}};
    for (int seed = 0; seed < 600; ++seed) {
        Random random(seed);
        const TestZone& zone = *random.pick(kZones);
        const Span grain = random.pick(grains);
        const Grid grid(grain, zone,
                        random.one_in(3) ? std::optional(at(2025, 1, 31, 1, 30)) : std::nullopt);
        const Margins margins{random.pick(spans), random.pick(spans)};
        const Reach reach(grid, margins);

        // Either the time or the intervals that read it lie in an awkward place.
        const bool backward = random.one_in(2);
        const Span margin = backward ? margins.before : margins.after;
        const int sign = backward ? 1 : -1;
        Instant time = random.awkward_time(zone, random.pick<std::int64_t>({kHour, 2 * kDay}));
        time = random.one_in(2) ? time : shifted(time, -sign * margin.months, -sign * margin.days);
        const Instant centre = shifted(time, sign * margin.months, sign * margin.days);
        const Range around{grid.floor(centre - 5 * kDay) - 2, grid.floor(centre + 5 * kDay) + 3};
        CAPTURE(seed, time);

        const IntervalNo first = grid.floor(centre) - random.between(0, 4);
        const Range some = overlap({first, first + random.between(1, 30)}, around);
        Period read{kDistantFuture, kDistantPast};
        IntervalNo covered = kBeforeAll;
        IntervalNo beyond = kAfterAll;
        for (IntervalNo n = around.first; n < around.end; ++n) {
            const Period period = naive_reads(grid, zone, margins, n);
            covered = period.from < time ? n + 1 : covered;
            beyond = period.to > time ? std::min(beyond, n) : beyond;
            if (some.contains(n)) {
                read = {std::min(read.from, period.from), std::max(read.to, period.to)};
            }
        }
        if (backward) {
            CHECK(reach.first_covered(time) == covered);
            CHECK(reach.touched_by({time - 1, time}).end == covered);
        } else {
            CHECK(reach.first_beyond(time) == beyond);
            CHECK(reach.touched_by({time, time + 1}).first == beyond);
        }
        CHECK((some.empty() || reach.reads(some) == read));
    }
}

TEST_CASE("a corrected day touches the seven days of a rolling sum", "[reach]") {
    const Grid days({.days = 1}, kUtc, at(2024, 12, 31));
    const Reach reach(days, {{.days = 6}, {}});
    CHECK(reach.touched_by({at(2025, 1, 10), at(2025, 1, 11)}) == Range{10, 17});
    CHECK(reach.touched_by({at(2025, 1, 10), at(2025, 1, 10)}).empty());
    CHECK(reach.reads(only(16)) == Period{at(2025, 1, 10), at(2025, 1, 17)});
}

TEST_CASE("an interval that straddles a frontier is neither covered nor ready", "[reach]") {
    const Reach reach(Grid({.months = 1}, kUtc, at(2024, 12, 1)), {});
    CHECK(reach.first_covered(at(2025, 2, 1)) == 2);
    CHECK(reach.first_covered(at(2025, 2, 1) + 1) == 3);
    CHECK(reach.first_beyond(at(2025, 2, 1)) == 2);
    CHECK(reach.first_beyond(at(2025, 2, 1) - 1) == 1);
}

TEST_CASE("the last days of a long month all read the last day of a short one", "[reach]") {
    const Grid seconds({.micros = kSecond}, kUtc);
    const Reach reach(seconds, {{.months = 1}, {.months = 1}});
    const Instant noon = at(2025, 2, 28, 12);
    CHECK(seconds.boundary(reach.first_covered(noon)) == at(2025, 3, 31, 12));
    CHECK(seconds.boundary(reach.first_beyond(noon)) == at(2025, 1, 28, 12));
    CHECK(reach.reads(seconds.covering({at(2025, 3, 28, 12), at(2025, 3, 29, 12)})).from ==
          at(2025, 2, 28));
    CHECK(reach.reads(seconds.covering({at(2025, 1, 28, 12), at(2025, 1, 29, 12)})).to ==
          at(2025, 3, 1) - kSecond);
}

TEST_CASE("a margin takes in all that a clock change makes of it", "[reach]") {
    const Margins a_day{{.days = 1}, {.days = 1}};

    // A date column counts from midnight, although that day began at 01:00.
    const Grid skipping({.days = 1}, kSkipsMidnight);
    CHECK(Reach(skipping, a_day).reads(only(skipping.floor(at(2025, 3, 30, 12)))).from ==
          at(2025, 3, 29, 3));

    // PostgreSQL's addition lands on the second showing of a repeated time.
    const Grid repeating({.days = 1}, kRepeatsMidnight);
    CHECK(Reach(repeating, a_day).reads(only(repeating.floor(at(2025, 10, 31, 12)))).to ==
          at(2025, 11, 2, 5));
}

TEST_CASE("reach holds for infinities and for margins longer than time", "[reach]") {
    constexpr Span kEndless{.months = std::numeric_limits<std::int32_t>::max()};
    for (const Span grain : {Span{.micros = kSecond}, Span{.days = 1}, Span{.months = 12}}) {
        const Grid grid(grain, kVienna);
        for (const Span margin : {Span{}, Span{.days = 3}, kEndless}) {
            const Reach reach(grid, {margin, margin});
            CHECK(reach.touched_by(Period{}) == kAllIntervals);
            CHECK(reach.reads(kAllIntervals) == Period{});
            CHECK(reach.first_covered(kDistantPast) == kBeforeAll);
            CHECK(reach.first_beyond(kDistantFuture) == kAfterAll);
            for (const Instant time : {kFirstInstant, kLastInstant}) {
                CHECK(reach.touched_by({time, time + 1}).contains(grid.floor(time)));
            }
        }
        const Range touched = Reach(grid, {kEndless, kEndless}).touched_by({0, 1});
        CHECK(touched.contains(grid.floor(at(-4000, 1, 1))));
        CHECK(touched.contains(grid.floor(at(290'000, 1, 1))));
    }
}

TEST_CASE("a model's frontiers agree with walking its intervals", "[reach]") {
    for (int seed = 0; seed < 300; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        RangeSet built;
        RangeSet uncovered;
        for (IntervalNo n = 0; n < 10; ++n) {
            built.add(random.one_in(seed % 4 + 1) ? only(n) : Range{});
            uncovered.add(random.one_in(5) ? Range{} : only(n));
        }
        const Range lifetime{random.between(0, 4), random.between(3, 12)};

        IntervalNo n = lifetime.first;
        while (n < lifetime.end && uncovered.contains(n) && !built.contains(n)) {
            ++n;
        }
        REQUIRE(first_complete(lifetime, built, uncovered) == n);
        const IntervalNo first = n;
        while (built.contains(n)) {
            ++n;
        }
        REQUIRE(end_of_stretch(first, built) == n);
    }
    CHECK(first_complete({0, kAfterAll}, {}, kAllIntervals) == kAfterAll);
    CHECK(end_of_stretch(kAfterAll, {}) == kAfterAll);
    CHECK(end_of_stretch(kBeforeAll, kAllIntervals) == kAfterAll);
}
