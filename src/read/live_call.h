// How a live view's call of strata.live_rows() learns what the reader's plan knows.
//
// The view is "SELECT ... FROM model UNION ALL SELECT * FROM strata.live_rows(NULL::model)". While
// a statement on it is planned, that call becomes
//
//     strata.planned_live_rows(NULL::model, partitions [, condition, value...])
//
// SQL cannot spell those arguments, so no reader can forge them, and the view's definition stays as
// it was made.
#pragma once

#include "read/live_view.h"

struct PlannerInfo;

namespace strata {

// What the support function of live_rows() does: the call to plan in its place, or null.
FuncExpr* plan_live_call(PlannerInfo* planner, const FuncExpr* call);

LivePlan live_plan_of(FunctionCallInfo call);

} // namespace strata
