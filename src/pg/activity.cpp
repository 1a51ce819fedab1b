#include "pg/activity.h"

#include "pg/compat.h"
#include "pg/sql.h"
#include "pg/time.h"

extern "C" {
#include <access/twophase.h>
#include <common/hashfn.h>
#include <storage/lwlock.h>
}

namespace strata::pg {
namespace {

// By virtual id, because now() and nextval() assign no transaction id.
using VirtualIds = std::map<int, LocalTransactionId>;

core::TransactionKey key_of(std::int64_t who, std::int64_t what, core::Instant when) {
    const std::array<std::int64_t, 3> fields = {who, what, when};
    return static_cast<core::TransactionKey>(hash_bytes_extended(
        reinterpret_cast<const unsigned char*>(fields.data()), sizeof(fields), 0));
}

VirtualIds running_now() {
    std::vector<std::pair<int, LocalTransactionId>> found;
    found.reserve(ProcGlobal->allProcCount);
    call([&] {
        LWLockAcquire(ProcArrayLock, LW_SHARED);
        for (uint32 i = 0; i < ProcGlobal->allProcCount; ++i) {
            const volatile PGPROC* process = &ProcGlobal->allProcs[i];
            const LocalTransactionId id = compat::local_transaction_id(process);
            const bool helper =
                process->lockGroupLeader != nullptr && process->lockGroupLeader != process;
            if (id != InvalidLocalTransactionId && process->databaseId == MyDatabaseId && !helper &&
                (process->statusFlags & PROC_IN_VACUUM) == 0) {
                found.emplace_back(int{process->pid}, id);
            }
        }
        LWLockRelease(ProcArrayLock);
    });
    return {found.begin(), found.end()};
}

void add_running(std::vector<OpenTransaction>& result) {
    VirtualIds before = running_now();
    if (!in_callers_block()) {
        before.erase(MyProcPid);
    }
    if (before.empty()) {
        return;
    }

    // The start times are copied at one moment. They belong to the transactions that are there both
    // before and after it; the others have ended, or began too late to matter.
    const int backends = call([] {
        pgstat_clear_backend_activity_snapshot();
        return pgstat_fetch_stat_numbackends();
    });
    const VirtualIds after = running_now();
    for (int i = 1; i <= backends; ++i) {
        const PgBackendStatus* status = call([&] { return compat::backend_status(i); });
        const auto was = before.find(status->st_procpid);
        const auto is = after.find(status->st_procpid);
        if (was == before.end() || is == after.end() || was->second != is->second ||
            status->st_backendType == B_AUTOVAC_WORKER || status->st_backendType == B_WAL_SENDER) {
            continue;
        }
        core::Instant began = status->st_xact_start_timestamp;
        if (began == 0) {
            began = status->st_state == STATE_DISABLED ? core::kDistantPast : clock_now();
        }
        result.push_back({key_of(is->first, is->second, status->st_proc_start_timestamp), began});
    }
    call([] { pgstat_clear_backend_activity_snapshot(); });
}

void add_prepared(std::vector<OpenTransaction>& result) {
    if (max_prepared_xacts == 0) {
        return;
    }
    stream({.text = "SELECT transaction, prepared, dbid FROM pg_catalog.pg_prepared_xact()",
            .snapshot = SnapshotMode::statement},
           [&](TupleTableSlot* row) {
               if (DatumGetObjectId(row->tts_values[2]) == MyDatabaseId) {
                   result.push_back({key_of(0, DatumGetTransactionId(row->tts_values[0]),
                                            DatumGetInt64(row->tts_values[1])),
                                     core::kDistantPast, true});
               }
               return true;
           });
}

} // namespace

// In this order, because a transaction is listed as prepared before it stops running.
std::vector<OpenTransaction> open_transactions() {
    std::vector<OpenTransaction> result;
    add_running(result);
    add_prepared(result);
    return result;
}

} // namespace strata::pg
