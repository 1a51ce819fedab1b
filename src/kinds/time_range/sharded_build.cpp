#include "kinds/time_range/sharded_build.h"

#include "core/layout.h"
#include "kinds/time_range/build.h"
#include "pg/shards.h"

namespace strata {
namespace {

// The rows never come here, so every interval gets a partition before it is known to have any.
void add_sharded_partitions(const Model& model, const RangeSet& intervals) {
    RangeSet taken;
    for (const Leaf& leaf : leaves_of(model)) {
        taken.add(leaf.intervals);
    }
    if ((intervals - taken).empty()) {
        return;
    }
    const core::LayoutRules rules{model.definition.partition_width, model.definition.retention};
    for (const Range range : core::plan_sharded_partitions(model.time_axis->grid, intervals, taken,
                                                           rules, pg::shard_count(model.id()))) {
        const Leaf leaf = create_partition(model, range);
        pg::with_triggers_on_shards([&] { attach_partition(model, leaf); });
    }
}

RangeSet uncovered_now(const Build& build) {
    return build.assessor.afresh().assess(build.model).uncovered;
}

} // namespace

// The checks that a local build makes between computing and publishing come after both. A failure
// rolls the shards back.
bool build_intervals_on_shards(Build& build) {
    const Model& model = build.model;
    const RangeSet& intervals = build.scope.whole;
    if (!(intervals & uncovered_now(build)).empty()) {
        return false;
    }
    add_sharded_partitions(model, intervals);

    for (const Range range : intervals.ranges()) {
        const std::int64_t size = model.definition.batch_size.value_or(range.size());
        for (IntervalNo first = range.first; first < range.end; first += size) {
            const Range batch{first, std::min(first + size, range.end)};
            pg::with_context("refreshing " + model.describe(batch),
                             [&] { replace_on_shards(build, batch); });
        }
    }

    if (!(intervals & uncovered_now(build)).empty()) {
        refuse_moved_frontier(model);
    }
    return true;
}

} // namespace strata
