// Every difference between PostgreSQL 15, 16, 17 and 18. These are backend calls like any other:
// they belong in a guarded body.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <access/multixact.h>
#include <catalog/index.h>
#include <commands/defrem.h>
#include <commands/explain.h>
#include <commands/vacuum.h>
#include <executor/executor.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_relation.h>
#include <rewrite/rewriteManip.h>
#include <storage/lock.h>
#include <storage/proc.h>
#include <utils/acl.h>
#include <utils/backend_status.h>
#include <utils/guc_tables.h>
#include <utils/rangetypes.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#include <commands/explain_state.h>
#endif
}

namespace strata::pg::compat {

inline RangeType* make_range(TypeCacheEntry* type, RangeBound* lower, RangeBound* upper) {
#if PG_VERSION_NUM >= 160000
    return ::make_range(type, lower, upper, false, nullptr);
#else
    return ::make_range(type, lower, upper, false);
#endif
}

inline bool owns_relation(Oid relid, Oid role) {
#if PG_VERSION_NUM >= 160000
    return object_ownercheck(RelationRelationId, relid, role);
#else
    return pg_class_ownercheck(relid, role);
#endif
}

inline bool is_set_expression([[maybe_unused]] const AlterTableCmd* command) {
#if PG_VERSION_NUM >= 170000
    return command->subtype == AT_SetExpression;
#else
    return false;
#endif
}

inline void check_range_table(Query* query) {
#if PG_VERSION_NUM >= 160000
    ExecCheckPermissions(query->rtable, query->rteperminfos, true);
#else
    ExecCheckRTPerms(query->rtable, true);
#endif
}

inline void run_executor(QueryDesc* query) {
#if PG_VERSION_NUM >= 180000
    ExecutorRun(query, ForwardScanDirection, 0);
#else
    ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

inline void explain_plan(PlannedStmt* plan, ExplainState* state, ParamListInfo params,
                         QueryEnvironment* tables) {
#if PG_VERSION_NUM >= 170000
    ExplainOnePlan(plan, nullptr, state, "", params, tables, nullptr, nullptr, nullptr);
#else
    ExplainOnePlan(plan, nullptr, state, "", params, tables, nullptr, nullptr);
#endif
}

// Builds an index quietly, without checking rights.
inline Oid define_index(Oid table, IndexStmt* index) {
#if PG_VERSION_NUM >= 160000
    return DefineIndex(table, index, InvalidOid, InvalidOid, InvalidOid, -1, false, false, false,
                       false, true)
        .objectId;
#else
    return DefineIndex(table, index, InvalidOid, InvalidOid, InvalidOid, false, false, false, false,
                       true)
        .objectId;
#endif
}

// Exchanges what pg_class says about the content of two relations.
inline void swap_size_estimates(Form_pg_class a, Form_pg_class b) {
    std::swap(a->relpages, b->relpages);
    std::swap(a->reltuples, b->reltuples);
    std::swap(a->relallvisible, b->relallvisible);
#if PG_VERSION_NUM >= 180000
    std::swap(a->relallfrozen, b->relallfrozen);
#endif
}

// For a table whose every page is frozen.
inline void set_size_estimates(Relation table, BlockNumber pages, double rows) {
    const bool has_index = table->rd_rel->relhasindex;
#if PG_VERSION_NUM >= 180000
    vac_update_relstats(table, pages, rows, pages, pages, has_index, InvalidTransactionId,
                        InvalidMultiXactId, nullptr, nullptr, true);
#else
    vac_update_relstats(table, pages, rows, pages, has_index, InvalidTransactionId,
                        InvalidMultiXactId, nullptr, nullptr, true);
#endif
}

// Tells the relation cache that `heir` now has storage made in this transaction, which commit must
// sync under wal_level = minimal, and that `donor` has what `heir` had.
inline void note_storage_exchange(Relation heir, Relation donor) {
    donor->rd_createSubid = heir->rd_createSubid;
#if PG_VERSION_NUM >= 160000
    donor->rd_newRelfilelocatorSubid = heir->rd_newRelfilelocatorSubid;
    donor->rd_firstRelfilelocatorSubid = heir->rd_firstRelfilelocatorSubid;
    RelationAssumeNewRelfilelocator(heir);
#else
    donor->rd_newRelfilenodeSubid = heir->rd_newRelfilenodeSubid;
    donor->rd_firstRelfilenodeSubid = heir->rd_firstRelfilenodeSubid;
    RelationAssumeNewRelfilenode(heir);
#endif
}

inline bool holds_lock(const LOCKTAG* tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
    return LockHeldByMe(tag, mode, false);
#else
    return LockHeldByMe(tag, mode);
#endif
}

inline LocalTransactionId local_transaction_id(const volatile PGPROC* process) {
#if PG_VERSION_NUM >= 170000
    return process->vxid.lxid;
#else
    return process->lxid;
#endif
}

// The records of all settings, and their number.
inline config_generic** all_settings(int* count) {
#if PG_VERSION_NUM >= 160000
    return get_guc_variables(count);
#else
    *count = GetNumConfigOptions();
    return get_guc_variables();
#endif
}

// Counts from 1.
inline const PgBackendStatus* backend_status(int index) {
#if PG_VERSION_NUM >= 160000
    return &pgstat_get_local_beentry_by_index(index)->backendStatus;
#else
    return &pgstat_fetch_stat_local_beentry(index)->backendStatus;
#endif
}

// Makes a range table entry for a table read a subquery with the same columns instead.
inline void replace_with_subquery(RangeTblEntry* entry, Query* subquery) {
    entry->rtekind = RTE_SUBQUERY;
    entry->subquery = subquery;
    entry->inh = false;
    entry->tablesample = nullptr;
    entry->securityQuals = NIL;
#if PG_VERSION_NUM < 160000
    // Later versions keep these in a view's entry, so that its permissions are still checked.
    entry->relid = InvalidOid;
    entry->relkind = 0;
    entry->rellockmode = 0;
    entry->requiredPerms = 0;
    entry->selectedCols = nullptr;
#else
    entry->relkind = RELKIND_VIEW;
#endif
}

// For a column of a join's nullable side that is used above the join.
inline void mark_nulled_by([[maybe_unused]] Var* column, [[maybe_unused]] const JoinExpr* join) {
#if PG_VERSION_NUM >= 160000
    column->varnullingrels = bms_make_singleton(join->rtindex);
#endif
}

// Replaces the references to the first table of a query with the entries of a target list.
inline Node* replace_vars(Node* node, RangeTblEntry* table, List* targets) {
    bool has_sublinks = false;
#if PG_VERSION_NUM >= 180000
    return ReplaceVarsFromTargetList(node, 1, 0, table, targets, 0, REPLACEVARS_REPORT_ERROR, 0,
                                     &has_sublinks);
#else
    return ReplaceVarsFromTargetList(node, 1, 0, table, targets, REPLACEVARS_REPORT_ERROR, 0,
                                     &has_sublinks);
#endif
}

// A Var for each column of the range table's entry of that number, but for dropped ones.
inline List* columns_of_entry(RangeTblEntry* entry, int index) {
    List* columns = NIL;
#if PG_VERSION_NUM >= 180000
    expandRTE(entry, index, 0, VAR_RETURNING_DEFAULT, -1, false, nullptr, &columns);
#else
    expandRTE(entry, index, 0, -1, false, nullptr, &columns);
#endif
    return columns;
}

// Version 18 makes a query's output and HAVING refer to its grouping step. This puts the grouped
// expressions in their place, as earlier versions have them.
inline void expand_grouped_columns([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 180000
    if (query->hasGroupRTE) {
        query->targetList = castNode(
            List, flatten_group_exprs(nullptr, query, reinterpret_cast<Node*>(query->targetList)));
        query->havingQual = flatten_group_exprs(nullptr, query, query->havingQual);
        query->rtable = list_delete_last(query->rtable);
        query->hasGroupRTE = false;
    }
#endif
}

// What the columns of a join, or of version 18's grouping step, are other names for.
inline List* aliased_expressions(const RangeTblEntry* entry) {
#if PG_VERSION_NUM >= 180000
    if (entry->rtekind == RTE_GROUP) {
        return entry->groupexprs;
    }
#endif
    return entry->rtekind == RTE_JOIN ? entry->joinaliasvars : NIL;
}

// Version 15 declares tree walkers and mutators as functions of unspecified arguments.
using Walker = bool (*)(Node*, void*);
using Mutator = Node* (*)(Node*, void*);

#if PG_VERSION_NUM >= 160000
template <typename Callback>
Callback as_callback(Callback callback) {
    return callback;
}
#else
template <typename Result>
auto as_callback(Result (*callback)(Node*, void*)) {
    return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(callback));
}
#endif

inline bool walk_expression(Node* node, Walker walker, void* context) {
    return expression_tree_walker(node, as_callback(walker), context);
}

inline bool walk_query(Query* query, Walker walker, void* context, int flags) {
    return query_tree_walker(query, as_callback(walker), context, flags);
}

inline Node* mutate_expression(Node* node, Mutator mutator, void* context) {
    return expression_tree_mutator(node, as_callback(mutator), context);
}

inline Query* mutate_query(Query* query, Mutator mutator, void* context, int flags) {
    return query_tree_mutator(query, as_callback(mutator), context, flags);
}

} // namespace strata::pg::compat
