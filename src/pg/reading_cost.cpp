#include "pg/reading_cost.h"

extern "C" {
#include <nodes/plannodes.h>
#include <optimizer/optimizer.h>
#include <tcop/tcopprot.h>
}

namespace strata::pg {
namespace {

// These two are guarded bodies.
double cost_of_scans(const Plan* plan);

double cost_of_scans(const List* plans) {
    double sum = 0;
    for (int n = 0; n < list_length(plans); ++n) {
        sum += cost_of_scans(static_cast<const Plan*>(list_nth(plans, n)));
    }
    return sum;
}

double cost_of_scans(const Plan* plan) {
    if (plan == nullptr) {
        return 0;
    }
    check_stack_depth();
    switch (nodeTag(plan)) {
    case T_Append:
        return cost_of_scans(reinterpret_cast<const Append*>(plan)->appendplans);
    case T_MergeAppend:
        return cost_of_scans(reinterpret_cast<const MergeAppend*>(plan)->mergeplans);
    case T_SubqueryScan:
        return cost_of_scans(reinterpret_cast<const SubqueryScan*>(plan)->subplan);
    case T_ForeignScan:
        // The planner does not know the other server's indexes, so they are taken to be there.
        return 0;
    case T_IndexScan:
    case T_IndexOnlyScan:
    case T_BitmapHeapScan:
        // Without a filter, it reads just the rows that it returns.
        return plan->qual == NIL ? plan->plan_rows * cpu_tuple_cost : plan->total_cost;
    default:
        return plan->lefttree == nullptr
                   ? plan->total_cost
                   : cost_of_scans(plan->lefttree) + cost_of_scans(plan->righttree);
    }
}

} // namespace

double reading_cost(Query* query) {
    return call([&] {
        const PlannedStmt* plan = pg_plan_query(query, "", 0, nullptr);
        return cost_of_scans(plan->planTree) + cost_of_scans(plan->subplans);
    });
}

} // namespace strata::pg
