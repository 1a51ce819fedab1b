#include "catalog/entries.h"

extern "C" {
#include <access/genam.h>
#include <access/relscan.h>
}

namespace strata::catalog {

Search plain_entries(Oid model, SnapshotMode snapshot) {
    return {.relation = model, .snapshot = snapshot, .from = 0, .up_to = 0};
}

Search refined_entries(Oid model, SnapshotMode snapshot) {
    return {.relation = model, .snapshot = snapshot, .from = 1};
}

// A dirty snapshot tells which entries are in doubt, and takes no predicate locks by which
// serializable writers would fail each other.
NewestEntries newest_entries(const Table& table, const Search& search) {
    SnapshotData dirty;
    InitDirtySnapshot(dirty);
    pg::call([] { CommandCounterIncrement(); });
    NewestEntries entries;
    table.with_scan(search, &dirty, [&](SysScanDesc scan) {
        for (std::size_t seen = 0; seen < search.limit && !entries.is_all; ++seen) {
            HeapTuple tuple = pg::call([&] {
                CHECK_FOR_INTERRUPTS();
                entries.is_all = index_getnext_tid(scan->iscan, BackwardScanDirection) == nullptr;
                const bool is_live = !entries.is_all && index_fetch_heap(scan->iscan, scan->slot);
                return is_live ? ExecFetchSlotHeapTuple(scan->slot, false, nullptr) : nullptr;
            });
            if (tuple == nullptr || dirty.xmax != InvalidTransactionId) {
                continue;
            }
            const auto change = to_record<Change>(table.decode(tuple));
            if (dirty.xmin == InvalidTransactionId) {
                entries.settled.push_back({change, tuple->t_self});
            } else {
                entries.being_added.push_back(change);
            }
        }
    });
    return entries;
}

} // namespace strata::catalog
