// Where rows go: the width of new partitions, and the choice between swapping and writing in place.
#include "core/layout.h"

#include "common/catch.h"
#include "core/batches.h"
#include "core/method.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

const Grid kDays({.days = 1}, kNewYork);
const Grid kHours({.micros = kHour}, kNewYork);

Instant midnight(int year, int month, int day) {
    return kNewYork.showings(at(year, month, day)).front();
}

Range years(const Grid& grid, int first, int end) {
    return grid.covering({midnight(first, 1, 1), midnight(end, 1, 1)});
}

RowCounts evenly(Range range, std::int64_t rows) {
    RowCounts counts;
    for (IntervalNo n = range.first; n < range.end; ++n) {
        counts.emplace_hint(counts.end(), n, rows);
    }
    return counts;
}

std::vector<Period> periods_for(Instant time, std::int64_t rows, const LayoutRules& rules) {
    std::vector<Period> periods;
    for (const Range range : plan_partitions(kDays, {{kDays.floor(time), rows}}, {}, rules)) {
        periods.push_back(kDays.period(range));
    }
    return periods;
}

} // namespace

TEST_CASE("new partitions are disjoint and give every row a home", "[layout]") {
    const std::vector<Span> spans = {
        {.micros = 7 * kMinute}, {.micros = kHour}, {.days = 1}, {.days = 7},
        {.months = 1},           {.months = 24}};
    for (int seed = 0; seed < 200; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        const TestZone& zone = *random.pick(kZones);
        const Span grain = random.pick(spans);
        const Grid grid(grain, zone,
                        random.one_in(2) ? std::optional(at(2025, 1, 31, 7)) : std::nullopt);
        const auto maybe_span = [&] {
            return random.one_in(3) ? std::optional(random.pick(spans)) : std::nullopt;
        };
        const LayoutRules rules{maybe_span(), maybe_span(), random.pick<double>({0, 50, 1e5})};

        const IntervalNo centre = grid.floor(random.awkward_time(zone, kDay));
        RowCounts rows;
        for (int count = 0; count < 20; ++count) {
            rows[centre + random.between(-40, 40)] = random.pick<std::int64_t>({1, 900, 200'000});
        }
        RangeSet taken;
        for (auto count = random.between(0, 4); count > 0; --count) {
            const IntervalNo first = centre + random.between(-50, 50);
            taken.add({first, first + random.between(1, 10)});
        }

        RangeSet homes = taken;
        IntervalNo previous_end = kBeforeAll;
        for (const Range partition : plan_partitions(grid, rows, taken, rules)) {
            REQUIRE(partition.first >= previous_end);
            REQUIRE((taken & partition).empty());
            REQUIRE(rows.lower_bound(partition.first) != rows.lower_bound(partition.end));
            previous_end = partition.end;
            homes.add(partition);
        }
        REQUIRE(std::all_of(rows.begin(), rows.end(),
                            [&](const auto& row) { return homes.contains(row.first); }));
    }
    CHECK(plan_partitions(kDays, {}, {}, {}).empty());
}

TEST_CASE("ten years of small days get a partition a year, at once or day by day", "[layout]") {
    std::vector<Range> expected;
    for (int year = 2016; year < 2026; ++year) {
        expected.push_back(years(kDays, year, year + 1));
    }
    const Range all = years(kDays, 2016, 2026);
    CHECK(plan_partitions(kDays, evenly(all, 10), {}, {}) == expected);

    std::vector<Range> partitions;
    RangeSet taken;
    for (IntervalNo n = all.first; n < all.end; ++n) {
        for (const Range partition : plan_partitions(kDays, {{n, 10}}, taken, {})) {
            partitions.push_back(partition);
            taken.add(partition);
        }
    }
    CHECK(partitions == expected);
}

TEST_CASE("a long backfill makes no more partitions than a default server can lock", "[layout]") {
    const Range hours = years(kHours, 2023, 2026);
    CHECK(plan_partitions(kHours, evenly(hours, 10), {}, {}).size() <= 12);
    CHECK(plan_partitions(kHours, evenly(hours, 50'000), {}, {}).size() <= 300);

    const LayoutRules short_lived{std::nullopt, Span{.days = 2}};
    CHECK(plan_partitions(kDays, evenly(years(kDays, 2016, 2026), 10), {}, short_lived).size() <=
          300);
}

TEST_CASE("nor does one that is published a partition at a time", "[layout]") {
    const Range all = years(kDays, 2010, 2020);
    RangeSet taken;
    LayoutRules rules{.width = std::nullopt, .retention = std::nullopt, .extent = all.size()};
    for (IntervalNo n = all.first; n < all.end; n = taken.hull().end, ++rules.made) {
        const std::vector<Range> added = plan_partitions(kDays, {{n, 100'000}}, taken, rules);
        REQUIRE(added.size() == 1);
        CHECK((rules.made >= 100 || added.front() == only(n)));
        taken.add(added.front());
    }
    CHECK(rules.made <= 400);
}

TEST_CASE("a query is called in parts only where they are large and cost just their part",
          "[layout]") {
    const auto per_call = [](double rows_each, double fixed_cost) {
        return intervals_per_call({0, 30}, [=](Range range) {
            const double rows = rows_each * static_cast<double>(range.size());
            return Estimate{fixed_cost + rows, rows};
        });
    };
    CHECK(per_call(100'000, 0) == 1);
    CHECK(per_call(10'000, 0) == 5);
    CHECK(per_call(100, 0) == 30);
    CHECK(per_call(100'000, 3'000'000) == 30);
}

TEST_CASE("large intervals get a partition each", "[layout]") {
    const std::vector<Range> expected = {{5, 6}, {6, 7}, {7, 8}};
    CHECK(plan_partitions(kDays, evenly({5, 8}, 60'000), {}, {}) == expected);
    CHECK(plan_partitions(kHours, evenly({4, 8}, 60'000), only(4), {}) == expected);

    // An open interval has few rows yet, but will grow as large as those before it.
    CHECK(plan_partitions(kDays, {{5, 1}}, {}, {std::nullopt, std::nullopt, 60'000}) ==
          std::vector<Range>{{5, 6}});
}

TEST_CASE("a width follows the calendar, the owner's choice and the retention", "[layout]") {
    const Instant time = at(2025, 3, 12, 12);
    const std::vector<Period> march = {{midnight(2025, 3, 1), midnight(2025, 4, 1)}};
    const std::vector<Period> week = {{midnight(2025, 3, 10), midnight(2025, 3, 17)}};
    CHECK(periods_for(time, 1'000, {}) == march);
    CHECK(periods_for(time, 1'000'000, {Span{.months = 1}, std::nullopt}) == march);
    CHECK(periods_for(time, 1, {std::nullopt, Span{.days = 10}}) == week);
}

TEST_CASE("auto swaps where much of a sizeable partition is new", "[method]") {
    CHECK(swap_threshold(Publish::automatic, 100).value() > 200);
    for (const std::int64_t rows : {20'000L, 1'000'000L, std::numeric_limits<long>::max()}) {
        CHECK(swap_threshold(Publish::automatic, rows).value() > rows / 20);
        CHECK(swap_threshold(Publish::automatic, rows).value() < rows / 2);
    }
}

TEST_CASE("swap swaps for any change and rows for none", "[method]") {
    for (const std::int64_t rows : {0, 1, 1'000'000}) {
        CHECK(swap_threshold(Publish::swap, rows) == 1);
        CHECK(!swap_threshold(Publish::rows, rows));
    }
}

TEST_CASE("ways to publish go by their SQL names", "[method]") {
    CHECK(parse_publish("auto") == Publish::automatic);
    CHECK(parse_publish("swap") == Publish::swap);
    CHECK(parse_publish("rows") == Publish::rows);
    CHECK(!parse_publish("unchanged"));
    CHECK(!parse_publish(""));
    CHECK(name_of(Method::swap) == "swap");
    CHECK(name_of(Method::rows) == "rows");
    CHECK(name_of(Method::unchanged) == "unchanged");
}
