#include "run/backlog.h"

#include "core/graph.h"
#include "core/lag.h"
#include "define/lost_query.h"
#include "model/access.h"
#include "pg/locks.h"
#include "pg/workers.h"
#include "refresh/retention.h"
#include "run/failures.h"

namespace strata {
namespace {

// Nobody tells the worker when another connection lets go of a model.
constexpr std::int64_t kRecheckOfBusyModel = core::kSecond / 20;

// A lag reaches upstream as far as a tick by the model's owner would, and overrides no schedule.
std::vector<Oid> reach_of_lag(Assessor& assessor, Oid relid) {
    const auto upstream_of = [&](Oid reader) {
        std::vector<Oid> upstream;
        for (const catalog::Input& input : assessor.of(reader).model.inputs) {
            const ModelState* state = assessor.find(input.input);
            if (state != nullptr && !state->model.definition.paused && may_refresh(input.input) &&
                catalog::load_schedule(input.input, state->model.zone()).entries().empty()) {
                upstream.push_back(input.input);
            }
        }
        return upstream;
    };
    return core::dependency_order({relid}, upstream_of).order;
}

// A full model also owes a build when an input's frontier has moved, which no commit has dated.
Instant oldest_change(const ModelState& state, const RangeSet& intervals) {
    const Model& model = state.model;
    const Instant dated = core::earliest(model.ledger.changed_at, intervals);
    const bool follows_frontier =
        model.traits().mirrors_inputs && state.since != state.inputs_since && !intervals.empty();
    return follows_frontier && dated == core::kDistantFuture
               ? model.progress.last_success.value_or(dated)
               : dated;
}

// Intervals that were never built have no later changes to be taken together with, so they do not
// wait for the lag.
RangeSet unbuilt_among(const ModelState& state, const RangeSet& intervals) {
    const core::Ledger& ledger = state.model.ledger;
    return intervals - (ledger.built | (ledger.filled() - state.outlook.ended()));
}

// Those that the end of the last interval has brought. The others are a backfill.
RangeSet newest_intervals(const ModelState& state) {
    const IntervalNo horizon = state.outlook.horizon;
    return state.model.time_axis && state.model.progress.last_success
               ? Range{horizon - 1, horizon + 1}
               : Range{};
}

Instant start_of(const Model& model, const RangeSet& unbuilt) {
    if (unbuilt.empty()) {
        return core::kDistantFuture;
    }
    return model.time_axis ? model.time_axis->grid.boundary(unbuilt.hull().first)
                           : core::kDistantPast;
}

// The earliest of the reasons that commits have brought. A failing model waits for its retry,
// whatever else it has.
Instant due_time(const ModelState& state, const RangeSet& buildable, const core::Zone& zone,
                 core::Span lag) {
    if (const std::optional<Instant> retry = time_of_retry(state.model.progress)) {
        return *retry;
    }
    if (!state.model.definition.stored_query && may_regain_query(state.model.id())) {
        return core::kDistantPast;
    }
    return std::min(
        core::advance(oldest_change(state, buildable), zone, lag),
        start_of(state.model, unbuilt_among(state, buildable) - newest_intervals(state)));
}

// When an interval next ends, has all that it reads, or is old enough to be sealed.
Instant next_step(const Model& model, Instant now) {
    const catalog::Definition& definition = model.definition;
    std::vector<core::Span> offsets{definition.delay,
                                    definition.seal_after.value_or(definition.delay)};
    for (const catalog::Input& input : model.inputs) {
        offsets.push_back(definition.delay + input.after);
    }
    Instant next = core::kDistantFuture;
    for (const core::Span offset : offsets) {
        next = std::min(next,
                        core::next_boundary(model.time_axis->grid, model.lifetime(), offset, now));
    }
    return next;
}

// The earliest of the reasons that no commit brings. What a model does not hear of is polled: a
// time-range model can only look at its open interval, and at whether open transactions have ended.
Instant due_by_time(const ModelState& state, const RangeSet& buildable, const core::Zone& zone,
                    core::Span lag, Instant now) {
    const Model& model = state.model;
    const std::optional<Instant> built = model.progress.last_success;
    if (model.progress.failures > 0 || !model.definition.stored_query) {
        return core::kDistantFuture;
    }
    Instant due = start_of(model, unbuilt_among(state, buildable) & newest_intervals(state));
    if (model.ledger.clock_due > now || !buildable.empty()) {
        due = std::min(due, core::advance(model.ledger.clock_due, zone, lag));
    }
    if (!model.hears_every_change() && !buildable.empty()) {
        due = std::min(due, core::advance(built.value_or(core::kDistantPast), zone, lag));
    } else if (!model.hears_every_change() && !model.ledger.awaiting.empty()) {
        due = std::min(due, std::max(core::advance(now, zone, lag), now + core::kSecond));
    }
    if (model.time_axis) {
        due = std::min(due, state.sealable.empty() ? next_step(model, now) : core::kDistantPast);
    }
    return core::due_by_time(due, built);
}

Instant time_of_expiry(const Assessor& assessor, const ModelState& state) {
    const Model& model = state.model;
    if (!model.definition.retention || !model.time_axis) {
        return core::kDistantFuture;
    }
    return has_expired_intervals(assessor, state)
               ? core::kDistantPast
               : core::next_boundary(model.time_axis->grid, model.lifetime(),
                                     *model.definition.retention, assessor.until());
}

Instant earliest_refresh(const Model& model) {
    if (pg::workers::is_taken(model.id()) ||
        pg::is_locked_by_another(model.id(), pg::ModelLock::run) ||
        pg::is_locked_by_another(model.id(), pg::ModelLock::work)) {
        return pg::clock_now() + kRecheckOfBusyModel;
    }
    return time_of_retry(model.progress).value_or(core::kDistantPast);
}

} // namespace

Backlog backlog_of(Assessor& assessor, const Model& model, core::Span lag) {
    const Instant now = assessor.until();
    Backlog backlog;
    Instant by_time =
        std::max(time_of_expiry(assessor, assessor.of(model.id())), earliest_refresh(model));
    bool has_work_upstream = false;
    for (const Oid relid : reach_of_lag(assessor, model.id())) {
        const ModelState& state = assessor.of(relid);

        // What waits for an upstream model can be built in the same run as that model.
        const RangeSet buildable =
            has_work_upstream ? state.ready() | (state.owed() - state.early) : state.ready();
        const Instant earliest = earliest_refresh(state.model);
        backlog.due = std::min(backlog.due,
                               std::max(earliest, due_time(state, buildable, model.zone(), lag)));
        by_time = std::min(
            by_time, std::max(earliest, due_by_time(state, buildable, model.zone(), lag, now)));
        if (earliest <= now) {
            backlog.models.push_back(relid);
            has_work_upstream |= !(state.ready() & state.overdue()).empty();
        }
    }
    by_time = std::max(by_time, pg::workers::end_of_rest(model.id()));
    backlog.is_for_time_alone = backlog.due > now;
    backlog.due = std::min(backlog.due, by_time);

    // What has failed may have been an upstream refresh, which was cancelled or ended the worker.
    backlog.due = std::max(backlog.due, time_of_retry(model.progress).value_or(backlog.due));
    return backlog;
}

} // namespace strata
