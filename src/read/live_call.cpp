#include "read/live_call.h"

#include "pg/new_partitions.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "read/live_intervals.h"
#include "shape/edits.h"
#include "shape/expressions.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
#include <parser/parse_func.h>
#include <rewrite/rewriteManip.h>
}

namespace strata {
namespace {

constexpr int kPartitionsArgument = 1;
constexpr int kNumberArgument = 2;
constexpr int kPlannedArguments = 4;
constexpr int kDeclaredTestArguments = 4;

std::int64_t last_reading = 0;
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
        IsA(call, FuncExpr) && list_length(castNode(FuncExpr, call)->args) == kPlannedArguments &&
        shape::is_own_function(castNode(FuncExpr, call)->funcid, "planned_live_rows");
    return is_ours ? castNode(FuncExpr, call) : nullptr;
}

// Guarded. The arguments that reading_from() takes, but for the condition.
List* arguments_of_reading(std::int64_t number, bool has_policies) {
    return lappend(lappend(NIL, makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
                                          Int64GetDatum(number), false, true)),
                   makeBoolConst(has_policies, false));
}

std::int64_t number_for_function(Oid function) {
    return pg::call([&] { return shape::is_own_function(function, "live_rows"); })
               ? Reading::kByIntervals
               : Reading::kUnnumbered;
}

// The other members of the UNION ALL that the relation is in, partitions included.
std::vector<RelOptInfo*> other_half(const PlannerInfo* planner, const RelOptInfo* relation) {
    std::vector<RelOptInfo*> others;
    for (int n = 1; relation->top_parent_relids != nullptr && n < planner->simple_rel_array_size;
         ++n) {
        RelOptInfo* other = planner->simple_rel_array[n];
        if (other != nullptr && other != relation && !is_dummy_rel(other) &&
            bms_equal(other->top_parent_relids, relation->top_parent_relids)) {
            others.push_back(other);
        }
    }
    return others;
}

// Each relation's call of is_superseded() for its own rows. Nothing if any is not to be found.
std::vector<FuncExpr*> tests_on(const std::vector<RelOptInfo*>& relations, Oid model) {
    const auto is_column = [](const FuncExpr* test, int position, AttrNumber column) {
        Node* argument = static_cast<Node*>(list_nth(test->args, position));
        return IsA(argument, Var) && castNode(Var, argument)->varattno == column;
    };
    const auto is_test = [&](Node* node) {
        const FuncExpr* test = IsA(node, FuncExpr) ? castNode(FuncExpr, node) : nullptr;
        return test != nullptr && list_length(test->args) == kDeclaredTestArguments &&
               shape::is_own_function(test->funcid, "is_superseded") && model_of(test) == model &&
               is_column(test, 1, TableOidAttributeNumber) &&
               is_column(test, 2, SelfItemPointerAttributeNumber);
    };
    std::vector<FuncExpr*> tests;
    for (const RelOptInfo* relation : relations) {
        List* quals =
            pg::call([&] { return extract_actual_clauses(relation->baserestrictinfo, false); });
        const std::vector<Node*> found =
            pg::find_nodes(pg::as_node(quals), pg::Depth::this_query, is_test);
        if (relation->rtekind != RTE_RELATION || found.size() != 1) {
            return {};
        }
        tests.push_back(castNode(FuncExpr, found.front()));
    }
    return tests;
}

// Puts the current user's policies on the computed rows, as the planner has them on the stored
// ones, so that they are tested at the same times. Returns false if there are none, or it cannot.
// Like any policy they get the lowest security level, and so go before the reader's own quals.
bool copy_policies(PlannerInfo* planner, RelOptInfo* relation,
                   const std::vector<RelOptInfo*>& others, Oid model) {
    const auto table = std::ranges::find_if(others, [&](const RelOptInfo* other) {
        return planner->simple_rte_array[other->relid]->relid == model &&
               other->userid == InvalidOid;
    });
    if (table == others.end()) {
        return false;
    }
    List* policies = NIL;
    for (List* quals :
         pg::elements<List>(planner->simple_rte_array[(*table)->relid]->securityQuals)) {
        policies = pg::call([&] { return list_concat(policies, shape::copy_of(quals)); });
    }
    if (policies == NIL ||
        std::ranges::any_of(shape::columns_in(pg::as_node(policies)),
                            [](const Var* column) { return column->varattno < 0; })) {
        return false;
    }
    pg::call([&] {
        ChangeVarNodes(pg::as_node(policies), static_cast<int>((*table)->relid),
                       static_cast<int>(relation->relid), 0);
        for (int n = list_length(policies) - 1; n >= 0; --n) {
            relation->baserestrictinfo =
                lcons(make_simple_restrictinfo(planner, static_cast<Expr*>(list_nth(policies, n))),
                      relation->baserestrictinfo);
        }
        relation->baserestrict_min_security = 0;
    });
    return true;
}

// A join can use the table's indexes only if every member of the UNION ALL has a path that takes
// the same parameters.
void add_paths_like(PlannerInfo* planner, RelOptInfo* relation,
                    const std::vector<RelOptInfo*>& others) {
    std::vector<Relids> known;
    for (const RelOptInfo* other : others) {
        for (ParamPathInfo* info : pg::elements<ParamPathInfo>(other->ppilist)) {
            Relids outer = info->ppi_req_outer;
            if (std::ranges::none_of(known, [&](Relids each) { return bms_equal(each, outer); })) {
                known.push_back(outer);
                pg::call([&] {
                    add_path(relation, create_functionscan_path(planner, relation, NIL, outer));
                });
            }
        }
    }
}

// Takes the call's locks and gives it the reader's condition. The quals stay on the scans, so the
// view need be right only for the rows that they admit. Its halves would disagree about even those
// if just one of them knew the condition, which is why both get a number along with it.
void finish_planning(PlannerInfo* planner, RelOptInfo* relation, FuncExpr* call) {
    const Oid model = model_of(call);
    List* condition = LiveCondition::arguments_for(
        pg::call([&] { return extract_actual_clauses(relation->baserestrictinfo, false); }), model);
    if (pg::relation_kind(model) == RELKIND_PARTITIONED_TABLE &&
        pg::has_privilege(model, ACL_SELECT) && catalog::is_model(model, SnapshotMode::statement)) {
        pg::with_scratch([&] {
            lock_sources_of_intervals(model, [&](const Model& loaded) {
                return LiveCondition::planned_intervals(condition, loaded.time_axis);
            });
        });
    }
    const std::vector<RelOptInfo*> others = other_half(planner, relation);
    add_paths_like(planner, relation, others);
    const std::vector<FuncExpr*> tests = tests_on(others, model);
    const bool can_number =
        relation->top_parent_relids != nullptr && tests.size() == others.size() &&
        DatumGetInt64(list_nth_node(Const, call->args, kNumberArgument)->constvalue) ==
            Reading::kUnnumbered;
    const bool has_policies = can_number && copy_policies(planner, relation, others, model);
    pg::call([&] {
        if (!can_number || (condition == NIL && !has_policies)) {
            call->args = list_concat_copy(call->args, condition);
            return;
        }
        const List* reading =
            list_concat(arguments_of_reading(++last_reading, has_policies), condition);
        call->args = list_concat(list_truncate(list_copy(call->args), kNumberArgument), reading);
        for (FuncExpr* test : tests) {
            test->args = list_concat_copy(test->args, reading);
        }
    });
}

// A support function is called before the planner has pushed the reader's quals into the view.
// This hook is called after.
void on_relation_planned(PlannerInfo* planner, RelOptInfo* relation, Index index,
                         RangeTblEntry* entry) {
    if (next_pathlist_hook != nullptr) {
        next_pathlist_hook(planner, relation, index, entry);
    }
    if (FuncExpr* call = live_call_of(entry)) {
        pg::entry([&] { finish_planning(planner, relation, call); });
    }
}

// From the number on, a call's arguments are those that the planner has added.
Reading reading_from(FunctionCallInfo call, Oid model, int position) {
    return {call->flinfo->fn_mcxt, model, DatumGetInt64(call->args[position].value),
            DatumGetBool(call->args[position + 1].value),
            LiveCondition(call->nargs > position + 2 ? call->args + position + 2 : nullptr)};
}

} // namespace

FuncExpr* plan_live_call(PlannerInfo* planner, const FuncExpr* call) {
    const Oid model = model_of(call);
    if (model == InvalidOid) {
        return nullptr;
    }
    // Only a connection that reads a live view has the hook.
    if (!std::exchange(is_hooked, true)) {
        next_pathlist_hook = std::exchange(set_rel_pathlist_hook, on_relation_planned);
    }
    const std::vector<Oid> partitions = pg::relation_kind(model) == RELKIND_PARTITIONED_TABLE
                                            ? pg::planned_partitions(planner, model)
                                            : std::vector<Oid>{};
    const std::int64_t number = number_for_function(call->funcid);
    return pg::call([&] {
        const Oid declared[] = {ANYELEMENTOID, INTERNALOID};
        const oidvector* list =
            buildoidvector(partitions.data(), static_cast<int>(partitions.size()));
        auto* planned = static_cast<FuncExpr*>(copyObjectImpl(call));
        planned->funcid =
            LookupFuncName(pg::own_function_name("planned_live_rows"), 2, declared, false);
        planned->args = lappend(planned->args, makeConst(OIDVECTOROID, -1, InvalidOid, -1,
                                                         PointerGetDatum(list), false, false));
        planned->args = list_concat(planned->args, arguments_of_reading(number, false));
        return planned;
    });
}

Reading reading_for_rows(FunctionCallInfo call, Oid model) {
    return call->nargs > kNumberArgument
               ? reading_from(call, model, kNumberArgument)
               : Reading{call->flinfo->fn_mcxt, model, number_for_function(call->flinfo->fn_oid)};
}

std::optional<std::vector<Oid>> planned_partitions(FunctionCallInfo call) {
    if (call->nargs <= kNumberArgument) {
        return std::nullopt;
    }
    const auto* list =
        reinterpret_cast<oidvector*>(DatumGetPointer(call->args[kPartitionsArgument].value));
    return std::vector(list->values, list->values + list->dim1);
}

Reading reading_for_test(FunctionCallInfo call, Oid model) {
    return call->nargs > kDeclaredTestArguments ? reading_from(call, model, kDeclaredTestArguments)
                                                : Reading{call->flinfo->fn_mcxt, model};
}

} // namespace strata
