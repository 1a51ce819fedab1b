#include "model/lock_order.h"

#include "catalog/change_log.h"
#include "catalog/fingerprints.h"
#include "catalog/lags.h"
#include "model/pinned_settings.h"
#include "pg/locks.h"

namespace strata {
namespace {

Model lock_and_load(Oid relid) {
    pg::lock_together([&](pg::Locker& locker) {
        locker.work(relid);
        locker.relation(relid, AccessShareLock);
    });
    Model model = load_model(relid, SnapshotMode::latest);
    if (!model.intact) {
        for (const catalog::Input& reader : catalog::readers_of(relid)) {
            if (reader.tracked) {
                catalog::log_change(reader.model, core::kAllIntervals);
            }
        }
    }
    if (model.has_logged_changes) {
        model.ledger.note_changes(catalog::take_changes(relid, &model.ledger.changed_at));
        catalog::store_ledger(relid, model.ledger);
        if (model.ledger.has_open_start) {
            catalog::save_definition(model.definition); // the marks may have moved its start
        }
    }
    model.intact = true;
    model.has_logged_changes = false;
    return model;
}

} // namespace

void lock_models(const std::set<Oid>& models) {
    pg::lock_together([&](pg::Locker& locker) {
        for (const Oid model : models) {
            locker.work(model);
        }
    });
}

Model lock_to_change(Oid relid) {
    Model model = lock_and_load(relid);
    catalog::call_worker_for(relid);
    return model;
}

Model lock_model(Oid relid) {
    Model model = lock_and_load(relid);
    pin_missing_settings(relid);
    if (catalog::take_outdating(relid)) {
        model.ledger.note_change(core::kAllIntervals);
        catalog::store_ledger(relid, model.ledger);
    }
    return model;
}

} // namespace strata
