#include "pg/moment.h"

#include "pg/inherits.h"
#include "pg/locks.h"
#include "pg/session.h"

extern "C" {
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <storage/lock.h>
#include <storage/proc.h>
#include <storage/procarray.h>
}

namespace strata::pg {
namespace {

using Transactions = std::vector<VirtualTransactionId>;

// Within a moment: the other transactions that held a snapshot when it began.
const Transactions* earlier_readers = nullptr;

bool is_planning_for_moment = false;
bool has_pathlist_hook = false;
set_rel_pathlist_hook_type next_pathlist_hook = nullptr;

// Vacuum reads no rows for anybody.
Transactions holders_of_snapshots() {
    int count = 0;
    const VirtualTransactionId* found = call([&] {
        return GetCurrentVirtualXIDs(InvalidTransactionId, true, false,
                                     PROC_IS_AUTOVACUUM | PROC_IN_VACUUM, &count);
    });
    return {found, found + count};
}

void leave_out_late_child(PlannerInfo* planner, RelOptInfo* relation, Index index,
                          RangeTblEntry* entry) {
    if (next_pathlist_hook != nullptr) {
        next_pathlist_hook(planner, relation, index, entry);
    }
    if (!is_planning_for_moment || relation->reloptkind != RELOPT_OTHER_MEMBER_REL ||
        planner->append_rel_array == nullptr || planner->append_rel_array[index] == nullptr) {
        return;
    }
    const Oid parent = planner->append_rel_array[index]->parent_reloid;
    bool is_late = parent != InvalidOid && parent != entry->relid;
    pg::entry([&] { is_late = is_late && is_attached_after_snapshot(entry->relid, parent); });
    if (is_late) {
        mark_dummy_rel(relation);
        planner->glob->transientPlan = true; // a function that the planner calls may cache its plan
    }
}

// Returns whether the tables had no other children.
bool lock_new_children(std::set<Oid>& tables) {
    std::vector<Oid> added;
    for (const Oid table : tables) {
        std::ranges::copy_if(committed_children(table), std::back_inserter(added),
                             [&](Oid child) { return !tables.contains(child); });
    }
    for (const Oid child : added) {
        lock_relation(child, AccessShareLock);
        tables.insert(child);
    }
    return added.empty();
}

} // namespace

void with_moment(std::set<Oid> tables, Body body) {
    for (bool is_locked = false; !is_locked;) {
        with_snapshot(SnapshotMode::latest, [&] {
            const Transactions readers = holders_of_snapshots();
            const Override<const Transactions*> within(earlier_readers, &readers);
            is_locked = lock_new_children(tables);
            if (is_locked) {
                body();
            }
        });
    }
}

bool is_in_moment() {
    return earlier_readers != nullptr;
}

void with_own_writes(Body body) {
    call([] {
        CommandCounterIncrement();
        PushCopiedSnapshot(GetActiveSnapshot());
        UpdateActiveSnapshotCommandId();
    });
    body();
    call([] { PopActiveSnapshot(); });
}

void plan_for_snapshot(Body body) {
    const Override<bool> planning(is_planning_for_moment, is_in_moment());
    if (is_planning_for_moment && !std::exchange(has_pathlist_hook, true)) {
        next_pathlist_hook = std::exchange(set_rel_pathlist_hook, leave_out_late_child);
    }
    body();
}

// A transaction that has since gone on to a newer snapshot cannot be told from one that has not.
bool has_older_snapshot() {
    assume(is_in_moment(), "being within a moment");
    return std::ranges::any_of(holders_of_snapshots(), [](VirtualTransactionId now) {
        return std::ranges::any_of(*earlier_readers, [&](VirtualTransactionId then) {
            return VirtualTransactionIdEquals(now, then);
        });
    });
}

} // namespace strata::pg
