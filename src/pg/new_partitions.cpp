#include "pg/new_partitions.h"

#include <set>

#include "pg/inherits.h"
#include "pg/nodes.h"
#include "pg/relation.h"

extern "C" {
#include <access/relation.h>
#include <nodes/pathnodes.h>
#include <partitioning/partdesc.h>
#include <storage/lmgr.h>
#include <utils/inval.h>
}

namespace strata::pg {
namespace {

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

// If the lock is not free, whoever goes on to read the table waits for it, and then hears of all.
void learn_below(Oid relid, std::vector<Oid>& found) {
    const auto is_partitioned = [&] { return relation_kind(relid) == RELKIND_PARTITIONED_TABLE; };
    if (!is_partitioned() ||
        !call([&] { return ConditionalLockRelationOid(relid, AccessShareLock); })) {
        return;
    }
    call([] {
        check_stack_depth();
        AcceptInvalidationMessages();
    });
    std::vector<Oid> children = committed_children(relid);
    std::ranges::sort(children);
    if (is_partitioned() && !std::ranges::includes(cached_children(relid), children)) {
        call([] { InvalidateSystemCaches(); });
    }
    for (const Oid child : children) {
        found.push_back(child);
        learn_below(child, found);
    }
    call([&] { UnlockRelationOid(relid, AccessShareLock); });
}

} // namespace

void learn_partitions(Oid relid) {
    learn_partitions(std::vector{relid});
}

std::vector<Oid> learn_partitions(const std::vector<Oid>& tables) {
    std::vector<Oid> found;
    for (const Oid table : tables) {
        learn_below(table, found);
    }
    std::ranges::sort(found);
    return found;
}

std::vector<Oid> partitioned_tables(Query* query) {
    const auto is_partitioned = [](Node* node) {
        return IsA(node, RangeTblEntry) && castNode(RangeTblEntry, node)->rtekind == RTE_RELATION &&
               castNode(RangeTblEntry, node)->relkind == RELKIND_PARTITIONED_TABLE;
    };
    std::set<Oid> tables;
    for (Node* entry : find_nodes(as_node(query), Depth::all_queries, is_partitioned)) {
        tables.insert(castNode(RangeTblEntry, entry)->relid);
    }
    return {tables.begin(), tables.end()};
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
