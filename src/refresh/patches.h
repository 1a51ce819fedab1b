// Computing the reached keys, and how their rows differ from the stored ones.
#pragma once

#include "keys/partials_cache.h"
#include "publish/scope.h"
#include "publish/slices.h"
#include "refresh/plan_build.h"

namespace strata {

// In kB, for each of the six spools that rows pass through on their way into a patch.
inline int memory_for_patches() {
    return work_mem / 6;
}

// The queries that the plan runs for some keys of a batch of intervals.
std::vector<Restricted> queries_for_keys(const BuildPlan& plan, const KeyValues& keys,
                                         const RangeSet& batch);

class Patcher {
public:
    // Given a cache, it computes by way of partial aggregates and keeps those.
    Patcher(const BuildPlan& plan, PartialsCache* cache);

    // The rows that some keys should have, and the rows that they have now, with their addresses.
    pg::Spool fresh() const { return fresh_; }
    pg::Spool stored() const { return stored_; }

    // These add to both: for a call's keys, and for all keys of the intervals, which takes a cache.
    void recompute(const KeyedIntervals& call);
    void recompute_all(const RangeSet& intervals);

    // Puts the difference into the patches, of which there is an empty one for each leaf of the
    // intervals, in order. Returns the intervals that cannot be patched: they lack a partition, or
    // would become empty, which is for the purge guard to judge.
    RangeSet compare(const RangeSet& intervals, std::vector<Patch>& patches) const;

private:
    void run(const KeyedIntervals& call) const;
    bool run_by_subtotals(const std::vector<Restricted>& queries, const RangeSet& intervals) const;
    void take_stored(pg::RowSource rows, const RangeSet& intervals) const;
    const Leaf* leaf_of(IntervalNo n) const;
    bool has_more_rows_than(const Slice& slice) const;

    const BuildPlan& plan_;
    const KeyedQuery& query_;
    const Model& model_;
    PartialsCache* cache_;
    pg::Spool fresh_;
    pg::Spool stored_;
};

} // namespace strata
