#include "refresh/moment.h"

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "model/lock_order.h"
#include "pg/kept_trees.h"
#include "pg/locks.h"
#include "pg/moment.h"
#include "pg/relation.h"

namespace strata {

Moment Moment::lock(pg::FunctionRef<std::vector<Oid>()> list) {
    Moment moment;
    const auto ask = [&](pg::Locker& locker) {
        moment.tables_.clear();
        moment.models_ = list();
        for (const Oid relid : moment.models_) {
            locker.work(relid);
            locker.relation(relid, RowExclusiveLock);
        }
        for (const Oid relid : moment.models_) {
            for (const catalog::Input& input : catalog::inputs_of(relid)) {
                locker.with_descendants(input.input, moment.tables_);
            }
        }
    };
    const auto is_gone = [](Oid relid) { return pg::relation_kind(relid) == '\0'; };
    do {
        pg::lock_together(ask);
    } while (std::ranges::any_of(moment.models_, is_gone));
    return moment;
}

void Moment::take(Assessor& assessor, pg::FunctionRef<bool()> body) const {
    std::ranges::for_each(models_, capture::prepare_to_consume);

    // Only if a model has been given other inputs since it was locked.
    std::set<Oid> tables = tables_;
    for (const Oid relid : models_) {
        for (const catalog::Input& input : catalog::inputs_of(relid)) {
            if (tables.insert(input.input).second) {
                pg::lock_relation(input.input, AccessShareLock);
            }
        }
    }
    for (bool is_done = false; !is_done;) {
        pg::with_moment(tables, [&] {
            assessor.under_active_snapshot([&] { pg::with_kept_trees([&] { is_done = body(); }); });
        });
        if (!is_done) {
            assessor.forget();
        }
    }
}

// A plain mark that was committed between lock_model() and the snapshot counts, and yet stays in
// the log. That costs a second build, and loses nothing.
const ModelState& assess_at_moment(Assessor& assessor, Oid relid) {
    pg::with_own_writes([&] {
        Model model = load_model(relid, SnapshotMode::statement);
        if (std::exchange(model.has_logged_changes, false)) {
            catalog::forget_drafted_changes(relid);
            catalog::store_ledger(relid, model.ledger);
        }
        assessor.assess(std::move(model));
    });
    return assessor.of(relid);
}

} // namespace strata
