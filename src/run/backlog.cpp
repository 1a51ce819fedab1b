#include "run/backlog.h"

#include "capture/marks.h"
#include "core/graph.h"
#include "core/lag.h"
#include "model/access.h"
#include "pg/locks.h"
#include "pg/workers.h"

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

// The last try took all the entries that the change log had, and left the refined marks.
Instant newest_change(const Model& model, Instant now) {
    if (model.has_logged_changes) {
        return now;
    }
    Instant newest = core::kDistantPast;
    pg::with_snapshot(SnapshotMode::latest, [&] {
        for (const capture::Mark& mark : capture::marks_of(model.id())) {
            newest = std::max(newest, mark.changed_at);
        }
    });
    return newest;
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

Instant earliest_refresh(const Model& model, Instant now) {
    if (pg::workers::is_worked_on(model.id()) ||
        pg::is_locked_by_another(model.id(), pg::ModelLock::run) ||
        pg::is_locked_by_another(model.id(), pg::ModelLock::work)) {
        return pg::clock_now() + kRecheckOfBusyModel;
    }
    const catalog::Progress& progress = model.progress;
    return progress.failures > 0 && progress.retry_at
               ? core::time_to_retry(progress.failures, *progress.retry_at,
                                     newest_change(model, now), now)
               : core::kDistantPast;
}

} // namespace

Backlog backlog_of(Assessor& assessor, const Model& model) {
    const Instant now = assessor.until();
    Backlog backlog;
    bool has_work_upstream = false;
    for (const Oid relid : reach_of_lag(assessor, model.id())) {
        const ModelState& state = assessor.of(relid);

        // What waits for an upstream model can be built in the same run as that model.
        const RangeSet buildable =
            has_work_upstream ? state.ready() | (state.owed() - state.early) : state.ready();
        const Instant changed_at = oldest_change(state, buildable);
        const Instant earliest = earliest_refresh(state.model, now);
        backlog.due = std::min(
            backlog.due,
            std::max(earliest, core::advance(changed_at, model.zone(), *model.definition.lag)));
        if (earliest <= now) {
            backlog.models.push_back(relid);
            has_work_upstream |= !(state.ready() & state.overdue()).empty();
        }
    }
    return backlog;
}

} // namespace strata
