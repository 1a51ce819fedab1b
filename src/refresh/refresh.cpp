#include "refresh/refresh.h"

#include "model/access.h"
#include "model/lock_order.h"
#include "plan/graph.h"
#include "plan/limits.h"

namespace strata {

void plan(Oid target, Instant until, WorkSink sink) {
    check_until(until);
    read_model(target);
    Assessor assessor(until, SnapshotMode::statement, pg::open_transactions());
    assessor.follow_joins();
    for (const Oid relid : with_upstream(target, SnapshotMode::statement)) {
        const ModelState& state = assessor.of(relid);
        const RangeSet ready = state.ready();
        const Model& model = state.model;
        check_interval_count(model, ready);
        if (may_see(relid) || may_refresh(relid)) {
            for (const Range range : state.order_of_work(ready)) {
                for (IntervalNo n = range.first; n < range.end; ++n) {
                    sink({relid, model.period(core::only(n)), *state.debt.at(n)});
                }
            }
        }
        // Those that read it are planned as they will be once it has done all this.
        assessor.suppose_built(relid);
    }
}

void refresh(Oid target, Instant until, bool upstream, WorkSink sink) {
    pg::require_writable("refresh");
    pg::require_read_committed("refresh");
    check_until(until);
    require_may_refresh(target);
    const std::vector<Oid> models =
        upstream ? with_upstream(target, SnapshotMode::latest) : std::vector{target};

    const std::set<Oid> by_oid(models.begin(), models.end());
    std::ranges::for_each(by_oid, require_may_refresh);
    lock_models(by_oid);

    Assessor assessor(until, SnapshotMode::latest, pg::open_transactions());
    for (const Oid relid : models) {
        BuildResult result;
        assessor.assess(lock_model(relid));
        conclude(assessor, relid,
                 build_ready(assessor, relid, core::kAllIntervals, {.is_last = relid == target},
                             result, sink));
        seal_old_intervals(assessor, relid);
    }
}

} // namespace strata
