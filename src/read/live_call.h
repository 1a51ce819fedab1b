// How a live view's calls learn what the reader's plan knows.
//
// While a statement on the view is planned, they become
//
//     strata.planned_live_rows(NULL::model, partitions, number, has_policies [, condition...])
//     strata.is_superseded(NULL::model, table, address, time [, number, has_policies,
//     condition...])
//
// SQL cannot spell those arguments, so no reader can forge them, and the view's definition stays as
// it was made.
#pragma once

#include "read/live_patch.h"

struct PlannerInfo;

namespace strata {

// What the support function does with a call that gives rows: the call to plan in its place.
FuncExpr* plan_live_call(PlannerInfo* planner, const FuncExpr* call);

// For a call that gives rows.
Reading reading_for_rows(FunctionCallInfo call, Oid model);
std::optional<std::vector<Oid>> planned_partitions(FunctionCallInfo call);

// For a call of is_superseded().
Reading reading_for_test(FunctionCallInfo call, Oid model);

} // namespace strata
