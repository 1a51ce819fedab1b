// Live views: a model's stored rows where they are current, and its query's rows elsewhere.
//
// The view's two halves each ask which intervals are stale. Both go by the statement's snapshot and
// the transaction's start alone, so they agree.
#pragma once

#include "model/model.h"
#include "pg/rows.h"

namespace strata {

Oid create_live_view(Oid relid, const std::string& name);

// Gives the model's live views the columns that it has gained.
void widen_live_views(const Model& model);

// The stale intervals, as a multirange of the given type.
Datum stale_times(Oid relid, Oid multirange_type);

// What live_rows() is told by the planner.
struct LivePlan {
    // The partitions that the view's other half was planned with.
    std::optional<std::vector<Oid>> partitions{};

    // The reader's condition on the time column, or null. See analysis/condition.h.
    Node* condition = nullptr;
    const NullableDatum* values = nullptr;
};

// Locks what read_live_rows() would read now. TRUNCATE empties a table for older snapshots too, so
// this must come before the reader's snapshot, as the locks of a plain query do. Does nothing for a
// user who may not read the model.
void lock_live_sources(Oid relid, const LivePlan& plan);

// The query's rows for the stale intervals, as far as the current user may see them. The plan adds
// the intervals of partitions that are newer than it, and leaves out those that it has no use for.
void read_live_rows(Oid relid, const LivePlan& plan, pg::RowSink sink);

} // namespace strata
