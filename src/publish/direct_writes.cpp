#include "publish/direct_writes.h"

#include "capture/marks.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/settings.h"
#include "pg/shards.h"
#include "publish/history_writer.h"
#include "storage/parts.h"
#include "storage/write_guard.h"

namespace strata {
namespace {

// A worker knows nothing of the model, and Citus fires no trigger on the coordinator.
void check_write_to_shard(Oid shard) {
    if (!(pg::settings::allow_writes && pg::is_owner(shard)) && pg::is_shard(shard)) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("cannot write directly to \"{}\", which is a shard of a model",
                            pg::name_of(shard)),
             .detail = "Its rows come from its query.",
             .hint =
                 "Correct the source and call strata.restate(). To repair or erase history, the owner can begin a transaction with SET LOCAL citus.propagate_set_commands = 'local' and SET LOCAL strata.allow_writes = on."});
    }
}

// The model's rows may no longer equal its query, and its readers are not shown the difference.
void doubt_rows(Oid model) {
    capture::add_doubt(model, core::kAllIntervals);
    capture::doubt_readers(model);
}

} // namespace

void check_direct_write(Oid table) {
    if (is_being_written(table)) {
        if (is_written_by_trigger() && catalog::is_model(table)) {
            doubt_rows(table);
        }
        return;
    }
    const Oid model = model_of_table(table);
    if (model == InvalidOid) {
        check_write_to_shard(table);
        return;
    }
    if (!pg::settings::allow_writes || !pg::is_owner(model)) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("cannot write directly to model \"{}\"", pg::name_of(model)),
                   .detail = "Its rows come from its query.",
                   .hint = "Correct the source and call strata.restate(). To repair or erase "
                           "history, the owner can SET strata.allow_writes = on."});
    }
    // A refresh compares the stored rows and then deletes some of them by address.
    pg::lock(model, pg::ModelLock::work);
    restart_history(model, table);
    doubt_rows(model);
}

} // namespace strata
