#include "publish/direct_writes.h"

#include "capture/marks.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/settings.h"
#include "publish/history_writer.h"
#include "storage/parts.h"
#include "storage/write_guard.h"

namespace strata {

void check_direct_write(Oid table) {
    const Oid model = is_being_written(table) ? InvalidOid : model_of_table(table);
    if (model == InvalidOid) {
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
    capture::add_doubt(model, core::kAllIntervals);
    capture::doubt_readers(model);
}

} // namespace strata
