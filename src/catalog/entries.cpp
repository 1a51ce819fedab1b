#include "catalog/entries.h"

extern "C" {
#include <access/genam.h>
#include <access/relscan.h>
#include <access/stratnum.h>
#include <common/pg_prng.h>
#include <utils/fmgroids.h>
}

namespace strata::catalog {
namespace {

constexpr int kCounterBits = 17;

TransactionId counted_transaction = InvalidTransactionId;
std::uint32_t entry_counter = 0;

} // namespace

std::int64_t new_entry_id(core::Cause cause) {
    const TransactionId transaction = pg::call([] { return GetTopTransactionId(); });
    if (std::exchange(counted_transaction, transaction) != transaction) {
        entry_counter = pg_prng_uint32(&pg_global_prng_state);
    }
    const std::int64_t serial =
        (std::int64_t{transaction} << kCounterBits) + ++entry_counter % (1 << kCounterBits);
    return (serial << core::Cause::kBits) + cause.code();
}

// A dirty snapshot tells which entries are in doubt, and takes no predicate locks by which
// serializable writers would fail each other.
NewestEntries newest_entries(const Table& table, Oid model, std::size_t count) {
    SnapshotData dirty;
    InitDirtySnapshot(dirty);
    const Oid index_id = table.index_on(0);
    Relation index = nullptr;
    SysScanDesc scan = pg::call([&] {
        CommandCounterIncrement();
        index = index_open(index_id, AccessShareLock);
        ScanKeyData key;
        ScanKeyInit(&key, table.attribute(0), BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(model));
        return systable_beginscan_ordered(table.relation(), index, &dirty, 1, &key);
    });
    NewestEntries entries;
    for (std::size_t seen = 0; seen < count && !entries.is_all; ++seen) {
        HeapTuple tuple = pg::call([&] {
            entries.is_all = index_getnext_tid(scan->iscan, BackwardScanDirection) == nullptr;
            const bool is_live = !entries.is_all && index_fetch_heap(scan->iscan, scan->slot);
            return is_live ? ExecFetchSlotHeapTuple(scan->slot, false, nullptr) : nullptr;
        });
        if (tuple != nullptr && dirty.xmin == InvalidTransactionId &&
            dirty.xmax == InvalidTransactionId) {
            entries.settled.push_back({table.decode(tuple), tuple->t_self});
        }
    }
    pg::call([&] {
        systable_endscan_ordered(scan);
        index_close(index, NoLock);
    });
    return entries;
}

} // namespace strata::catalog
