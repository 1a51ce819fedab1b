// Merging changed rows into a model, without writing anything.
//
// A delta must apply exactly once, where recomputing a key may be repeated. So it takes just the
// rows whose marks the build's snapshot sees and will consume, and applies them to a state that
// reflects just the marks consumed before.
//
// The steps are these. The terms (keys/terms.h) give signed rows. Those that are alike to the byte
// cancel, which leaves just the rows that the query's joins have really lost and gained. A bag
// removes and adds them. An aggregation adds their subtotals to those of their groups, which come
// from the cache or from the stored rows, unless the group is new. If any group of an interval has
// none, or cannot subtract what it lost, the interval is recomputed by key instead.
#pragma once

#include "refresh/changed_rows.h"
#include "refresh/patches.h"

namespace strata {

// Collects the terms' rows for some intervals. Its spools belong to the current with_scratch().
class DeltaRows {
public:
    DeltaRows(const BuildPlan& plan, RangeSet intervals);

    // Adds the effect of the changes, and then that of time. Returns false, and leaves the rows
    // incomplete, if that would take too many terms or give too many rows.
    bool add(const LoadedChanges& loaded);

    // Gives the patcher the rows of the intervals that can be merged. There must be a cache if the
    // query needs partials.
    void merge(PartialsCache* cache, Patcher& patcher, Merged& merged) const;

    bool are_too_many() const { return are_too_many_; }

private:
    bool add(const Changes& changes, int sign);

    const BuildPlan& plan_;
    RangeSet intervals_;
    pg::Spool removed_;
    pg::Spool added_;
    bool are_too_many_ = false;
};

// Does all that for the plan's deltas and their captured rows.
Merged merge_changes(const BuildPlan& plan, PartialsCache* cache, Patcher& patcher);

// Gives a heading and a plan for each term that merging would run, and returns the intervals for
// which it would.
RangeSet
explain_deltas(const BuildPlan& plan,
               pg::FunctionRef<void(const std::string&, const std::vector<std::string>&)> add);

} // namespace strata
