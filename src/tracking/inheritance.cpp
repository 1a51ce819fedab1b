#include "tracking/inheritance.h"

#include "pg/inherits.h"
#include "pg/locks.h"
#include "pg/relation.h"

extern "C" {
#include <access/tableam.h>
#include <catalog/pg_inherits.h>
#include <storage/bufmgr.h>
}

namespace strata::tracking {

std::vector<Oid> with_ancestors(Oid table) {
    std::vector<Oid> tables{table};
    for (std::size_t i = 0; i < tables.size(); ++i) {
        for (const Oid parent : pg::parents_of(tables[i])) {
            if (std::ranges::find(tables, parent) == tables.end()) {
                tables.push_back(parent);
            }
        }
    }
    return tables;
}

std::vector<Oid> with_descendants(Oid table, LOCKMODE lock) {
    if (lock != NoLock) {
        pg::lock_relation(table, lock);
    }
    std::vector<Oid> members =
        pg::to_vector(pg::call([&] { return find_all_inheritors(table, lock, nullptr); }));
    std::erase_if(members, [](Oid member) {
        return pg::relation_kind(member) == '\0' || persistence_of(member) == RELPERSISTENCE_TEMP;
    });
    return members;
}

bool has_pending_detach(Oid table) {
    bool is_pending = false;
    if (pg::relation_kind(table) != RELKIND_PARTITIONED_TABLE) {
        return false;
    }
    const List* children = pg::call([&] {
        return find_inheritance_children_extended(table, false, NoLock, &is_pending, nullptr);
    });
    return is_pending || std::ranges::any_of(pg::to_vector(children), has_pending_detach);
}

std::vector<catalog::Input> trackers_of(Oid table) {
    std::vector<catalog::Input> trackers;
    for (const Oid source : with_ancestors(table)) {
        const std::vector<catalog::Input> readers = catalog::readers_of(source);
        if (!readers.empty() && !catalog::is_model(source)) {
            std::ranges::copy_if(readers, std::back_inserter(trackers), &catalog::Input::tracked);
        }
    }
    return trackers;
}

bool is_loaded(Oid table) {
    return std::ranges::any_of(with_descendants(table, AccessShareLock), has_pages);
}

bool has_pages(Oid table) {
    bool found = false;
    if (pg::relation_kind(table) == RELKIND_RELATION) {
        pg::with_relation(table, AccessShareLock,
                          [&](Relation opened) { found = RelationGetNumberOfBlocks(opened) > 0; });
    }
    return found;
}

bool has_rows(Oid table, SnapshotMode snapshot) {
    const std::vector<Oid> members = with_descendants(table, AccessShareLock);
    bool found = false;
    pg::with_snapshot(snapshot, [&] {
        for (const Oid member : members) {
            if (found || !has_pages(member)) {
                continue;
            }
            pg::with_relation(member, AccessShareLock, [&](Relation opened) {
                TupleTableSlot* row = table_slot_create(opened, nullptr);
                TableScanDesc scan = table_beginscan(opened, GetActiveSnapshot(), 0, nullptr);
                found = table_scan_getnextslot(scan, ForwardScanDirection, row);
                table_endscan(scan);
                ExecDropSingleTupleTableSlot(row);
            });
        }
    });
    return found;
}

char persistence_of(Oid table) {
    return pg::call([&] { return get_rel_persistence(table); });
}

} // namespace strata::tracking
