#include "pg/new_partitions.h"

#include "pg/compat.h"
#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <access/relation.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/pg_inherits.h>
#include <nodes/pathnodes.h>
#include <partitioning/partdesc.h>
#include <storage/lmgr.h>
#include <utils/fmgroids.h>
#include <utils/inval.h>
}

namespace strata::pg {
namespace {

// Guarded. Unlike find_inheritance_children(), it believes no cache.
List* committed_children(Oid relid) {
    InvalidateCatalogSnapshot();
    Relation inherits = table_open(InheritsRelationId, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_inherits_inhparent, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(relid));
    SysScanDesc scan = systable_beginscan(inherits, InheritsParentIndexId, true, nullptr, 1, &key);
    List* children = NIL;
    while (HeapTuple row = systable_getnext(scan)) {
        children =
            lappend_oid(children, reinterpret_cast<Form_pg_inherits>(GETSTRUCT(row))->inhrelid);
    }
    systable_endscan(scan);
    table_close(inherits, AccessShareLock);
    return children;
}

// Sorted.
std::vector<Oid> cached_children(Oid relid) {
    std::vector<Oid> children;
    with_relation(relid, NoLock, [&](Relation table) {
        const PartitionDescData* members = RelationGetPartitionDesc(table, false);
        children.assign(members->oids, members->oids + members->nparts);
    });
    std::ranges::sort(children);
    return children;
}

// Guarded.
bool find_partitioned(Node* node, void* context) {
    if (node == nullptr) {
        return false;
    }
    if (IsA(node, RangeTblEntry)) {
        const auto* entry = reinterpret_cast<RangeTblEntry*>(node);
        if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_PARTITIONED_TABLE) {
            auto* tables = static_cast<List**>(context);
            *tables = list_append_unique_oid(*tables, entry->relid);
        }
        return false;
    }
    if (IsA(node, Query)) {
        return compat::walk_query(reinterpret_cast<Query*>(node), find_partitioned, context,
                                  QTW_EXAMINE_RTES_BEFORE);
    }
    return compat::walk_expression(node, find_partitioned, context);
}

} // namespace

// If the lock is not free, whoever goes on to read the table waits for it, and then hears of all.
void learn_partitions(Oid relid) {
    const auto is_partitioned = [&] { return relation_kind(relid) == RELKIND_PARTITIONED_TABLE; };
    if (!is_partitioned() ||
        !call([&] { return ConditionalLockRelationOid(relid, AccessShareLock); })) {
        return;
    }
    std::vector<Oid> children = to_vector(call([&] {
        check_stack_depth();
        AcceptInvalidationMessages();
        return committed_children(relid);
    }));
    std::ranges::sort(children);
    if (is_partitioned() && !std::ranges::includes(cached_children(relid), children)) {
        call([] { InvalidateSystemCaches(); });
    }
    for (const Oid child : children) {
        learn_partitions(child);
    }
    call([&] { UnlockRelationOid(relid, AccessShareLock); });
}

void learn_partitions(Query* query) {
    List* tables = NIL;
    call([&] { find_partitioned(reinterpret_cast<Node*>(query), &tables); });
    for (const Oid table : to_vector(tables)) {
        learn_partitions(table);
    }
}

// The directory gives everyone who asks during one planning the same answer.
std::vector<Oid> planned_partitions(PlannerInfo* planner, Oid relid) {
    std::vector<Oid> partitions;
    with_relation(relid, AccessShareLock, [&](Relation table) {
        PartitionDirectory& directory = planner->glob->partition_directory;
        if (directory == nullptr) {
            directory = CreatePartitionDirectory(planner->planner_cxt, true);
        }
        const PartitionDescData* members = PartitionDirectoryLookup(directory, table);
        partitions.assign(members->oids, members->oids + members->nparts);
    });
    return partitions;
}

} // namespace strata::pg
