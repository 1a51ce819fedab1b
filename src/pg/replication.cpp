#include "pg/replication.h"

#include "pg/guard.h"

extern "C" {
#include <replication/slot.h>
#include <replication/walsender.h>
#include <replication/walsender_private.h>
#include <storage/proc.h>
#include <storage/procarray.h>
}

namespace strata::pg {

bool has_logical_slot() {
    int slots = 0;
    int active = 0;
    return call([&] { return ReplicationSlotsCountDBSlots(MyDatabaseId, &slots, &active); });
}

// A sender for logical replication is connected to a database, and one for a standby is not.
bool has_standby() {
    return call([] {
        bool found = false;
        for (int i = 0; i < max_wal_senders && !found; ++i) {
            const volatile WalSnd* sender = &WalSndCtl->walsnds[i];
            const PGPROC* process = BackendPidGetProc(sender->pid);
            found = process != nullptr && process->databaseId == InvalidOid &&
                    sender->state != WALSNDSTATE_BACKUP;
        }
        return found;
    });
}

} // namespace strata::pg
