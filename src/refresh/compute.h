// The second step of a build: running its plan, under the plan's snapshot. It writes to nothing but
// spools.
//
// Intervals that go whole are left for the last step, which computes them a partition at a time as
// it publishes them, so that their rows need not be held all at once.
#pragma once

#include "keys/partials_cache.h"
#include "publish/scope.h"
#include "refresh/plan_build.h"

namespace strata {

struct Computed {
    // It may have fewer intervals than are owed, since a joined change need not reach them all.
    Scope scope{};
    RangeSet dismissed{};
    std::map<Oid, RangeSet> unreached{}; // by each input's changes

    std::optional<PartialsCache> partials{};
    RangeSet with_partials{}; // the patched intervals whose partials are up to date

    // For a chained model: the rows of its scope, and the intervals that a change has reached and
    // that are left for later.
    std::optional<pg::Spool> links{};
    RangeSet outdated{};

    // For a query that has been cut into layers: its rows, if it goes whole.
    std::optional<pg::Spool> rows{};

    Trial trial{};
    std::optional<pg::Report> error{}; // why all intervals go whole, if that is for an error
    std::int64_t query_micros = 0;
};

Computed compute(const BuildPlan& plan);

// Once the result is applied: keeps the partials that are up to date, and drops the others.
void store_partials(const Model& model, const Computed& computed);

} // namespace strata
