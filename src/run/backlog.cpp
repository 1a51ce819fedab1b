#include "run/backlog.h"

#include "core/graph.h"
#include "define/lost_query.h"
#include "model/access.h"
#include "pg/locks.h"
#include "pg/workers.h"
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
Instant first_unbuilt(const ModelState& state, const RangeSet& intervals) {
    const Model& model = state.model;
    const RangeSet built_enough =
        model.ledger.built | (model.ledger.filled() - state.outlook.ended());
    const RangeSet unbuilt = intervals - built_enough;
    if (unbuilt.empty()) {
        return core::kDistantFuture;
    }
    return model.time_axis ? model.time_axis->grid.boundary(unbuilt.hull().first)
                           : core::kDistantPast;
}

// The earliest of the model's reasons for a refresh. A failing model waits for its retry, whatever
// else it has.
Instant due_time(const ModelState& state, const RangeSet& buildable, const core::Zone& zone,
                 core::Span lag) {
    if (const std::optional<Instant> retry = time_of_retry(state.model.progress)) {
        return *retry;
    }
    if (!state.model.definition.stored_query && may_regain_query(state.model.id())) {
        return core::kDistantPast;
    }
    return std::min(core::advance(oldest_change(state, buildable), zone, lag),
                    first_unbuilt(state, buildable));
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
    bool has_work_upstream = false;
    for (const Oid relid : reach_of_lag(assessor, model.id())) {
        const ModelState& state = assessor.of(relid);

        // What waits for an upstream model can be built in the same run as that model.
        const RangeSet buildable =
            has_work_upstream ? state.ready() | (state.owed() - state.early) : state.ready();
        const Instant earliest = earliest_refresh(state.model);
        backlog.due = std::min(backlog.due,
                               std::max(earliest, due_time(state, buildable, model.zone(), lag)));
        if (earliest <= now) {
            backlog.models.push_back(relid);
            has_work_upstream |= !(state.ready() & state.overdue()).empty();
        }
    }

    // What has failed may have been an upstream refresh, which was cancelled or ended the worker.
    backlog.due = std::max(backlog.due, time_of_retry(model.progress).value_or(backlog.due));
    return backlog;
}

} // namespace strata
