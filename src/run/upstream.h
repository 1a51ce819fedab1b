// Bringing a model's upstream models to the snapshot of one of its batches.
//
// A run works off their backlogs first, but each in transactions of its own, so they stand at
// different moments. What has changed since is little, and is built in the batch's transaction.
#pragma once

#include "plan/assessor.h"

namespace strata {

// The models that are brought along, upstream first and without the model itself. It passes over
// those that the caller would not refresh, and those of which no snapshot says what has changed.
std::vector<Oid> upstream_to_bring(Assessor& assessor, Oid relid, bool obeys_schedules);

// The intervals that changes have reached, if any can be built. Any other debt is a backlog, which
// is left to the model's own run.
RangeSet pending_changes(const ModelState& state);

// Within a moment: whether any of the models has such intervals. Needs none of their locks.
bool is_any_behind(Assessor& assessor, const std::vector<Oid>& models);

} // namespace strata
