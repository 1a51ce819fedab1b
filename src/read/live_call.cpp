#include "read/live_call.h"

#include "bounds/condition.h"
#include "pg/new_partitions.h"
#include "pg/partitioning.h"
#include "pg/relation.h"
#include "shape/expressions.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
#include <parser/parse_func.h>
}

namespace strata {
namespace {

constexpr int kPartitionsArgument = 1;
constexpr int kConditionArgument = 2;
constexpr int kFirstValueArgument = 3;

bool is_hooked = false;
set_rel_pathlist_hook_type next_pathlist_hook = nullptr;

Oid model_of(const FuncExpr* call) {
    return pg::call(
        [&] { return get_typ_typrelid(exprType(static_cast<Node*>(linitial(call->args)))); });
}

// Guarded. Null unless the entry reads planned_live_rows() alone.
FuncExpr* live_call_of(const RangeTblEntry* entry) {
    if (entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1) {
        return nullptr;
    }
    Node* call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
    const bool is_ours =
        IsA(call, FuncExpr) && list_length(castNode(FuncExpr, call)->args) == kConditionArgument &&
        shape::is_own_function(castNode(FuncExpr, call)->funcid, "planned_live_rows");
    return is_ours ? castNode(FuncExpr, call) : nullptr;
}

// Takes the call's locks and gives it the reader's condition. The quals stay on the scan, so the
// function may return more rows than they admit.
void finish_planning(FuncExpr* call, List* restrictions) {
    const Oid model = model_of(call);
    const std::vector<int> key = pg::range_key(model);
    if (key.empty()) {
        return;
    }
    const bounds::Condition condition = bounds::condition_on(
        pg::call([&] { return extract_actual_clauses(restrictions, false); }),
        static_cast<AttrNumber>(key.front()), FUNC_MAX_ARGS - kFirstValueArgument);
    lock_live_sources(model, {.condition = condition.values == NIL ? condition.shape : nullptr});
    if (condition.shape != nullptr) {
        pg::call([&] {
            Const* text =
                makeConst(TEXTOID, -1, InvalidOid, -1,
                          CStringGetTextDatum(nodeToString(condition.shape)), false, false);
            call->args = list_concat(lappend(list_copy(call->args), text), condition.values);
        });
    }
}

// A support function is called before the planner has pushed the reader's quals into the view.
// This hook is called after.
void on_relation_planned(PlannerInfo* planner, RelOptInfo* relation, Index index,
                         RangeTblEntry* entry) {
    if (next_pathlist_hook != nullptr) {
        next_pathlist_hook(planner, relation, index, entry);
    }
    if (FuncExpr* call = live_call_of(entry)) {
        pg::entry([&] { finish_planning(call, relation->baserestrictinfo); });
    }
}

} // namespace

FuncExpr* plan_live_call(PlannerInfo* planner, const FuncExpr* call) {
    const Oid model = model_of(call);
    if (pg::relation_kind(model) != RELKIND_PARTITIONED_TABLE) {
        return nullptr;
    }
    // Only a connection that reads a live view has the hook.
    if (!std::exchange(is_hooked, true)) {
        next_pathlist_hook = std::exchange(set_rel_pathlist_hook, on_relation_planned);
    }
    const std::vector<Oid> partitions = pg::planned_partitions(planner, model);
    return pg::call([&] {
        const Oid declared[] = {ANYELEMENTOID, INTERNALOID};
        const oidvector* list =
            buildoidvector(partitions.data(), static_cast<int>(partitions.size()));
        auto* planned = static_cast<FuncExpr*>(copyObjectImpl(call));
        planned->funcid =
            LookupFuncName(pg::own_function_name("planned_live_rows"), 2, declared, false);
        planned->args = lappend(planned->args, makeConst(OIDVECTOROID, -1, InvalidOid, -1,
                                                         PointerGetDatum(list), false, false));
        return planned;
    });
}

LivePlan live_plan_of(FunctionCallInfo call) {
    LivePlan plan;
    if (pg::call([&] { return get_fn_expr_argtype(call->flinfo, kPartitionsArgument); }) !=
        OIDVECTOROID) {
        return plan;
    }
    const auto* list =
        reinterpret_cast<oidvector*>(DatumGetPointer(call->args[kPartitionsArgument].value));
    plan.partitions.emplace(list->values, list->values + list->dim1);
    if (call->nargs > kConditionArgument) {
        plan.condition = pg::call([&] {
            return static_cast<Node*>(
                stringToNode(TextDatumGetCString(call->args[kConditionArgument].value)));
        });
        plan.values = call->args + kFirstValueArgument;
    }
    return plan;
}

} // namespace strata
