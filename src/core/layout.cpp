#include "core/layout.h"

#include <array>

namespace strata::core {
namespace {

// A partition costs a reader some tens of microseconds to plan and open, which is what scanning a
// few hundred rows costs. At this size that is noise, and a swap has little to copy.
constexpr double kEnoughRows = 20'000;

// A new partition holds about six locks until commit, and a default server has room for 6,400.
// This leaves room for others, and lets a year of large days have one each.
constexpr std::int64_t kMostNewPartitions = 400;

// How many intervals, from the first homeless one on, the estimate of size looks at.
constexpr int kSampledIntervals = 32;

constexpr std::array<Span, 6> kWidths = {Span{.micros = kHour}, Span{.days = 1},
                                         Span{.days = 7},       Span{.months = 1},
                                         Span{.months = 3},     Span{.months = 12}};

double rows_per_interval(RowCounts::const_iterator from, RowCounts::const_iterator end) {
    const IntervalNo first = from->first;
    IntervalNo last = first;
    std::int64_t total = 0;
    for (int n = 0; n < kSampledIntervals && from != end; ++n, ++from) {
        last = from->first;
        total += from->second;
    }
    return static_cast<double>(total) / static_cast<double>(last - first + 1);
}

// The narrowest width at which a partition has enough intervals, and there are few enough tables.
// `homeless` counts an interval once for each table that a partition takes.
Span choose_width(Span grain, double enough, std::int64_t homeless, const LayoutRules& rules) {
    Span width = grain;
    for (const Span wider : kWidths) {
        const double intervals =
            static_cast<double>(width.nominal()) / static_cast<double>(grain.nominal());
        const bool few = static_cast<double>(homeless) / intervals <= kMostNewPartitions;
        const bool outlives = rules.retention && wider.nominal() > rules.retention->nominal();
        if (few && (intervals >= enough || outlives)) {
            break;
        }
        if (wider.nominal() > width.nominal()) {
            width = wider;
        }
    }
    return width;
}

} // namespace

std::vector<Range> plan_partitions(const Grid& grid, const RowCounts& rows, const RangeSet& taken,
                                   const LayoutRules& rules) {
    if (rows.empty()) {
        return {};
    }
    // The intervals still to come may all be empty, so they count only once room is running out.
    const std::int64_t homeless =
        std::max((RangeSet({rows.begin()->first, rows.rbegin()->first + 1}) - taken).size(),
                 rules.made < kMostNewPartitions / 2 ? 0 : rules.extent);

    std::vector<Range> partitions;
    RangeSet occupied = taken;
    for (auto row = rows.begin(); row != rows.end(); ++row) {
        const IntervalNo n = row->first;
        if (occupied.contains(n)) {
            continue;
        }
        const double density = std::max(rows_per_interval(row, rows.end()), rules.usual_rows);
        const Span width = rules.width
                               ? *rules.width
                               : choose_width(grid.grain(), kEnoughRows / density, homeless, rules);

        // The intervals that begin in one step of the width, less those that have a home.
        const Grid steps(width, grid.zone(), grid.origin());
        const Period step = steps.period(only(steps.floor(grid.boundary(n))));
        const RangeSet wanted = RangeSet({grid.ceil(step.from), grid.ceil(step.to)}) | only(n);
        const RangeSet vacant = wanted - occupied;
        for (const Range range : vacant.ranges()) {
            if (range.contains(n)) {
                partitions.push_back(range);
                occupied.add(range);
            }
        }
    }
    return partitions;
}

std::vector<Range> plan_sharded_partitions(const Grid& grid, const RangeSet& intervals,
                                           const RangeSet& taken, LayoutRules rules,
                                           std::int64_t shards) {
    const RangeSet homeless = intervals - taken;
    const double in_a_month = static_cast<double>(Span{.months = 1}.nominal()) /
                              static_cast<double>(grid.grain().nominal());
    if (!rules.width) {
        rules.width = choose_width(grid.grain(), in_a_month, homeless.size() * shards, rules);
    }
    RowCounts rows;
    for (const Range range : homeless.ranges()) {
        for (IntervalNo n = range.first; n < range.end; ++n) {
            rows.emplace_hint(rows.end(), n, 1);
        }
    }
    return plan_partitions(grid, rows, taken, rules);
}

} // namespace strata::core
