// Layout: how wide a new partition is.
#pragma once

#include <map>
#include <optional>

#include "core/grid.h"

namespace strata::core {

// The number of rows in each interval that has any.
using RowCounts = std::map<IntervalNo, std::int64_t>;

struct LayoutRules {
    std::optional<Span> width;     // the owner's choice, if any
    std::optional<Span> retention; // a chosen width stays within it, so that partitions expire
    double usual_rows = 0;         // per interval, in the newest existing partition

    // The transaction has made so many partitions already, and spans so many intervals in all.
    std::int64_t made = 0;
    std::int64_t extent = 0;
};

// Partitions for the rows that have none: in order, and overlapping neither each other nor `taken`.
// An interval without rows gets a partition only by lying near one that has some.
std::vector<Range> plan_partitions(const Grid& grid, const RowCounts& rows, const RangeSet& taken,
                                   const LayoutRules& rules);

// For a distributed model: partitions for all the intervals, whose rows are not known beforehand.
// Each partition is a table in every shard.
std::vector<Range> plan_sharded_partitions(const Grid& grid, const RangeSet& intervals,
                                           const RangeSet& taken, LayoutRules rules,
                                           std::int64_t shards);

} // namespace strata::core
