// The captured rows that a build merges, as keys/terms.h takes them.
#pragma once

#include "refresh/plan_build.h"

namespace strata {

// The plan's deltas, in sets of intervals that can each be merged in one go.
std::vector<RangeSet> batches_of_deltas(const BuildPlan& plan);

struct LoadedChanges {
    Changes changes{};         // without the rows that both came and went
    Changes crossed{};         // see refresh/crossings.h
    bool are_too_many = false; // in which case they are incomplete
};

// For one such batch. Nothing if a capture is gone.
std::optional<LoadedChanges> load_changes(const BuildPlan& plan, const RangeSet& batch);

// Rows that have been removed and added, without those that are in both spools.
struct NetRows {
    pg::Spool removed;
    pg::Spool added;
};

NetRows net(pg::Spool removed, pg::Spool added);

} // namespace strata
