#include "pg/class_rows.h"

#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <access/heapam.h>
#include <storage/bufmgr.h>
#include <storage/lmgr.h>
#include <utils/fmgroids.h>
#include <utils/inval.h>
#include <utils/syscache.h>
}

namespace strata::pg {
namespace {

// Runs a guarded body on pg_class and a tuple that has the row's address. The body fetches the
// tuple, and so pins a buffer. Returns false if there is no such row.
bool with_class_row(Oid relid, FunctionRef<bool(Relation, HeapTuple, Buffer*)> body) {
    return call([&] {
        HeapTuple cached = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
        if (!HeapTupleIsValid(cached)) {
            return false;
        }
        HeapTupleData row{};
        row.t_self = cached->t_self;
        ReleaseSysCache(cached);

        Relation classes = table_open(RelationRelationId, RowShareLock);
        Buffer buffer = InvalidBuffer;
        const bool result = body(classes, &row, &buffer);
        if (buffer != InvalidBuffer) {
            ReleaseBuffer(buffer);
        }
        table_close(classes, RowShareLock);
        return result;
    });
}

TransactionId open_writer_of(Oid relid) {
    SnapshotData dirty{};
    InitDirtySnapshot(dirty);
    const bool found = with_class_row(relid, [&](Relation classes, HeapTuple row, Buffer* buffer) {
        return heap_fetch(classes, &dirty, row, buffer, false);
    });
    return found ? dirty.xmax : InvalidTransactionId;
}

} // namespace

bool is_class_row_busy(Oid relid) {
    return open_writer_of(relid) != InvalidTransactionId;
}

void wait_for_class_row(Oid relid) {
    if (const TransactionId writer = open_writer_of(relid); writer != InvalidTransactionId) {
        call([&] {
            XactLockTableWait(writer, nullptr, nullptr, XLTW_None);
            AcceptInvalidationMessages();
        });
    }
}

bool try_lock_class_row(Oid relid) {
    return with_class_row(relid, [](Relation classes, HeapTuple row, Buffer* buffer) {
        TM_FailureData failure;
        return heap_lock_tuple(classes, row, GetCurrentCommandId(true), LockTupleExclusive,
                               LockWaitSkip, false, buffer, &failure) == TM_Ok;
    });
}

bool has_new_files(Oid relid) {
    const Oid file_now = class_row(relid).relfilenode;
    return call([&] {
        Relation classes = table_open(RelationRelationId, AccessShareLock);
        ScanKeyData key;
        ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(relid));
        SysScanDesc scan =
            systable_beginscan(classes, ClassOidIndexId, true, GetActiveSnapshot(), 1, &key);
        HeapTuple then = systable_getnext(scan);
        const bool differs =
            then != nullptr &&
            reinterpret_cast<Form_pg_class>(GETSTRUCT(then))->relfilenode != file_now;
        systable_endscan(scan);
        table_close(classes, AccessShareLock);
        return differs;
    });
}

} // namespace strata::pg
