#include "refresh/build.h"

#include "keys/writers.h"
#include "kinds/time_range/purge_guard.h"
#include "model/access.h"
#include "pg/moment.h"
#include "pg/wait_point.h"
#include "plan/limits.h"
#include "query/descriptions.h"
#include "query/next_change.h"
#include "query/stored_query.h"
#include "refresh/failing_key.h"
#include "refresh/layered_build.h"
#include "refresh/links.h"
#include "refresh/publish.h"
#include "tracking/readers.h"

namespace strata {
namespace {

std::vector<Work> work_of(Build& build, const ModelState& before, const core::Debt& debt) {
    const std::vector<Slice> slices = build.publisher.outcomes();
    std::vector<Work> work;
    for (const Range range : before.order_of_work(build.scope.all())) {
        for (auto slice = std::ranges::lower_bound(slices, range.first, {}, &Slice::number);
             slice != slices.end() && slice->number < range.end; ++slice) {
            work.push_back({build.model.id(), build.model.period(core::only(slice->number)),
                            *debt.at(slice->number), slice->method(), slice->written()});
        }
    }
    return work;
}

// A function that cannot be seen into may read the clock too. A query that is what it was at the
// last build has not begun to.
void note_clock(Model& model, const BuildPlan& plan, std::optional<Instant> clock) {
    const bool is_same_query = plan.digest && !model.ledger.exact_under(*plan.digest).empty();
    if (!clock || (is_same_query && !model.ledger.clock)) {
        return;
    }
    const Description& query = description_of(model.definition);
    const bool may_read = query.clock().is_read() || !model.definition.self_contained;
    model.ledger.clock = may_read ? clock : std::nullopt;
    model.ledger.clock_due = next_change(query, *clock);
}

} // namespace

Built build_ready(Assessor& assessor, Oid relid, const RangeSet& wanted, BuildOptions options,
                  BuildResult& result, WorkSink sink) {
    const ModelState& before = assessor.of(relid);
    const bool is_chained = before.model.ledger.is_chained;
    const RangeSet owed = is_chained ? owed_links(before, wanted) : before.ready() & wanted;
    if (owed.empty()) {
        return Built::nothing;
    }
    check_interval_count(before.model, owed);

    Model model = before.model;
    const Auditor auditor(model);
    std::optional<std::vector<Work>> work;
    const auto take_steps = [&] {
        const Instant started_at = pg::clock_now();
        check_stored_query(model);
        discard_folded_calls(model.definition);
        pg::wait_point("marks");
        BuildPlan plan = outline_build(model, before.outlook, owed);
        const LayeredBuild layered =
            model.traits().mirrors_inputs ? compute_through_layers(model, plan) : LayeredBuild{};
        if (!layered.computed && !layered.has_failed) {
            refine_plan(model, plan);
        }

        // Writers that watched too few columns have left no mark for some changes. They have ended
        // by now, but this snapshot need not see them.
        if (plan.split ? tell_writers(model, *plan.split, plan.merge)
                       : layered.has_new_record && tell_writers(model)) {
            model.ledger.note_change(core::kAllIntervals);
            model.save();
            return;
        }
        const Computed computed = layered.computed ? *layered.computed
                                  : is_chained     ? compute_links(before, wanted, result)
                                                   : compute(plan);
        note_clock(model, plan, before.outlook.clock);
        Build build{model,
                    assessor,
                    computed.scope,
                    options,
                    result,
                    before.outlook,
                    auditor,
                    Publisher(model, computed.scope, options.is_last),
                    computed.query_micros,
                    computed.links ? computed.links : computed.rows};
        core::Debt debt = before.debt;
        debt.set(computed.scope.whole - debt.keys(), core::Reason::changed);
        const auto publish = [&] {
            if (publish_build(build, plan, computed, debt, started_at)) {
                work = work_of(build, before, debt);
            }
        };
        if (computed.error) {
            fall_back_to_whole(plan, options.may_resume, publish);
        } else {
            publish();
        }
    };
    capture::prepare_to_consume(relid);
    pg::with_scratch([&] { pg::with_own_writes([&] { as_owner(model.definition, take_steps); }); });
    if (!work) {
        return Built::overtaken;
    }
    std::ranges::for_each(*work, sink);
    assessor.assess(std::move(model));
    seal_old_intervals(assessor, relid);
    return Built::something;
}

void seal_old_intervals(Assessor& assessor, Oid relid) {
    const ModelState& state = assessor.of(relid);
    if (state.sealable.empty()) {
        return;
    }
    Model model = state.model;
    core::Ledger& ledger = model.ledger;
    const Range captured = ledger.exact.keys().hull();
    ledger.closed |= state.sealable;
    ledger.exact.erase(state.sealable);
    model.save();
    if (ledger.exact.keys().hull() != captured) {
        tracking::invalidate_readers(model.definition);
    }
    assessor.assess(std::move(model));
}

void keep_census(Assessor& assessor, Oid relid) {
    const ModelState& state = assessor.of(relid);
    if (!is_census_outdated(assessor, state)) {
        return;
    }
    Model model = state.model;
    pg::with_snapshot(SnapshotMode::latest,
                      [&] { as_owner(model.definition, [&] { renew_census(model); }); });
    model.save();
    assessor.assess(std::move(model));
}

void conclude(Assessor& assessor, Oid relid, bool has_built) {
    const ModelState& state = assessor.of(relid);
    Model model = state.model;
    catalog::Progress& progress = model.progress;
    core::Schedule schedule = catalog::load_schedule(relid, model.zone());

    // A scheduled time is served once every interval that had ended by then is built.
    Instant served = assessor.until();
    if (const RangeSet waiting = state.waiting(); !waiting.empty()) {
        const Instant end = model.time_axis
                                ? model.time_axis->grid.boundary(waiting.hull().first + 1)
                                : core::kDistantPast;
        served = std::min(served, core::advance(end, {.micros = -1}));
    }
    const bool is_served = !schedule.entries().empty() && core::is_finite(served) &&
                           schedule.is_due(progress.served_until, served);
    const bool has_recovered =
        progress.failures > 0 && (state.owed() & model.ledger.failures.keys()).empty();
    if (!has_built && !is_served && !has_recovered) {
        return;
    }

    progress.last_success = pg::clock_now();
    progress.served_until = std::max(progress.served_until, served);
    if (has_recovered) {
        progress.failures = 0;
        progress.failing_since = progress.retry_at = std::nullopt;
        progress.last_error = std::nullopt;
    }
    catalog::save_progress(progress);
    if (is_served) {
        schedule.serve(served);
        catalog::store_schedule(relid, schedule);
    }
    assessor.assess(std::move(model));
}

} // namespace strata
