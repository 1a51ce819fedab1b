#include "refresh/refresh.h"

#include "model/access.h"
#include "model/lock_order.h"
#include "pg/relation.h"
#include "plan/graph.h"
#include "plan/limits.h"
#include "refresh/moment.h"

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

void refresh(Oid target, Instant until, bool upstream, pg::FunctionRef<bool(Oid)> follow,
             WorkSink sink, const RangeSet& wanted) {
    pg::require_writable("refresh");
    pg::require_read_committed("refresh");
    check_until(until);
    require_may_refresh(target);
    const Oid schema = pg::schema_of(target);
    const std::string name = pg::class_row(target).relname.data;
    const auto list_models = [&] {
        // reshape() puts another table in the model's place, as it may have while this call waited.
        if (pg::relation_kind(target) == '\0') {
            target = pg::find_relation(schema, name);
        }
        if (target == InvalidOid) {
            pg::raise({.code = ERRCODE_UNDEFINED_TABLE,
                       .message = fmt("model \"{}\" was dropped while this call waited", name),
                       .hint = "strata.models lists the models."});
        }
        require_may_refresh(target);
        std::vector<Oid> models =
            upstream ? with_upstream(target, SnapshotMode::latest) : std::vector{target};
        std::ranges::for_each(models, require_may_refresh);
        return models;
    };
    Moment moment = Moment::lock(list_models);
    std::set<Oid> followed;
    while (std::ranges::count_if(moment.models(), [&](Oid relid) {
               return followed.insert(relid).second && follow(relid);
           }) != 0) {
        moment = Moment::lock(list_models); // they may have other inputs now
    }
    const std::vector<Oid>& models = moment.models();

    // Only intervals wait for open transactions, whether they are built here or are upstream.
    bool may_meet_intervals = false;
    for (const Oid relid : models) {
        const Model model = lock_model(relid);
        may_meet_intervals |=
            model.time_axis || std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
                return catalog::is_model(input.input);
            });
    }
    Assessor assessor(until, SnapshotMode::latest,
                      may_meet_intervals ? pg::open_transactions()
                                         : std::vector<pg::OpenTransaction>());
    moment.take(assessor, [&] {
        for (const Oid relid : models) {
            BuildResult result;
            assess_at_moment(assessor, relid);
            const Built built =
                build_ready(assessor, relid, relid == target ? wanted : core::kAllIntervals,
                            {.is_last = relid == target}, result, sink);
            if (built == Built::overtaken) {
                return false;
            }
            conclude(assessor, relid, built == Built::something);
            seal_old_intervals(assessor, relid);
            keep_census(assessor, relid);
        }
        return true;
    });
}

} // namespace strata
