// Computing the reached keys, and how their rows differ from the stored ones. Everything here runs
// under the active snapshot, and writes to nothing but spools.
#pragma once

#include "keys/partials_cache.h"
#include "keys/restricted_query.h"
#include "publish/scope.h"
#include "publish/slices.h"

namespace strata {

class Patcher {
public:
    // Alters the split's tree.
    Patcher(const Model& model, const Split& split);

    // The rows that some keys should have, and the rows that they have now, with their addresses.
    pg::Spool fresh() const { return fresh_; }
    pg::Spool stored() const { return stored_; }

    // Adds to both for the keys. Returns false, having added nothing, if a whole rebuild costs
    // less. Given a cache, it computes by way of partial aggregates and keeps those.
    bool recompute(std::vector<KeyedIntervals> calls, const RangeSet& intervals, const Merge* merge,
                   PartialsCache* cache);

    // The same for all the keys of the intervals.
    void recompute_all(const RangeSet& intervals, const Merge& merge, PartialsCache& cache);

    // Puts the difference into the patches, of which there is an empty one for each leaf of the
    // intervals, in order. Returns the intervals that cannot be patched: they lack a partition, or
    // would become empty, which is for the purge guard to judge.
    RangeSet compare(const RangeSet& intervals, std::vector<Patch>& patches) const;

    void read_stored(const KeyedIntervals& call, pg::RowSink sink) const;

    // An estimate.
    double stored_rows(const RangeSet& intervals) const;

private:
    bool plan(std::vector<KeyedIntervals>& calls, const RangeSet& intervals) const;
    double cost_of(const KeyedIntervals& call) const;
    double cost_of_whole(const RangeSet& intervals) const;
    double scaled_cost(const RangeSet& intervals,
                       pg::FunctionRef<core::Estimate(const RangeSet&)> estimate) const;
    std::vector<RangeSet> batches_of(const RangeSet& intervals) const;
    void run(const KeyedIntervals& call) const;
    void run_by_parts(Query* query, const pg::Statement& statement, const RangeSet& intervals,
                      const Merge& merge, PartialsCache& cache) const;
    const Leaf* leaf_of(IntervalNo n) const;
    bool has_more_rows_than(const Slice& slice) const;

    const Model& model_;
    const Split& split_;
    std::vector<Leaf> leaves_;
    bool is_batchable_;
    Query* whole_query_;
    RestrictedQuery query_;
    pg::Spool fresh_;
    pg::Spool stored_;
};

} // namespace strata
