// Live views: a model's stored rows where they are current, and its query's rows elsewhere.
//
//     SELECT ... FROM (SELECT *, tableoid, ctid FROM model
//                      UNION ALL SELECT *, NULL, NULL FROM strata.pending_rows(NULL::model))
//     WHERE ctid IS NULL OR NOT strata.is_superseded(NULL::model, tableoid, ctid, time)
//
// The planner sees the table, and so uses its indexes. read/live_patch.h has what the two functions
// answer from, and read/live_read.h how that is worked out.
#pragma once

#include "read/live_patch.h"

namespace strata {

Oid create_live_view(Oid relid, const std::string& name);

// Gives the model's live views the columns that it has gained.
void widen_live_views(const Model& model);

// The patch for a caller who will pass times of that type. A full model takes no notice of them.
const LivePatch& patch_for_times(const Reading& reading, Oid time_type);

// The stale intervals, as a multirange of the given type. Views in older dumps call for this.
Datum stale_times(MemoryContext executor, Oid relid, Oid multirange_type);

} // namespace strata
