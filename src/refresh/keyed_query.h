// A model's query and its stored rows, restricted to some keys, and what calling it so costs.
// Everything here runs under the active snapshot.
#pragma once

#include "keys/restricted_query.h"
#include "storage/partitions.h"

namespace strata {

class KeyedQuery {
public:
    KeyedQuery(const Model& model, const Split& split);

    const Model& model() const { return model_; }
    const RestrictedQuery& restricted() const { return restricted_; }
    const std::vector<Leaf>& leaves() const { return leaves_; }

    // A copy of the query, for all its keys.
    Query* unrestricted() const { return split_.query().copy_of_query(); }

    // Limits a query that has the model's time column to the intervals.
    Query* limit(Query* query, const RangeSet& intervals) const;

    // The model's intervals that a call computes. A full model's calls name buckets instead.
    RangeSet intervals_of(const KeyedIntervals& call) const;

    // The sets of intervals for each of which the query must be called by itself.
    std::vector<RangeSet> batches_of(const RangeSet& intervals) const;

    // The cheapest calls that compute these keys of the intervals. None if a whole build costs
    // less.
    std::vector<KeyedIntervals> cheapest(std::vector<KeyedIntervals> calls,
                                         const RangeSet& intervals) const;

    void read_stored(const KeyedIntervals& call, pg::RowSink sink) const;

    // Estimates.
    double stored_rows(const RangeSet& intervals) const;
    double cost_of_whole(const RangeSet& intervals, const pg::Statement& statement) const;

private:
    double cost_of(const KeyedIntervals& call) const;
    double scaled_cost(const RangeSet& intervals,
                       pg::FunctionRef<core::Estimate(const RangeSet&)> estimate) const;

    const Model& model_;
    const Split& split_;
    std::vector<Leaf> leaves_;
    bool is_batchable_;
    RestrictedQuery restricted_;
};

} // namespace strata
