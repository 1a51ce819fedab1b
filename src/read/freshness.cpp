#include "read/freshness.h"

#include "core/lag.h"
#include "model/access.h"

extern "C" {
#include <catalog/pg_authid.h>
#include <utils/acl.h>
}

namespace strata {
namespace {

// This also dates what has no time of its own, such as a change that was logged before an update.
Instant last_look(const Model& model) {
    return model.progress.last_success.value_or(
        model.ledger.empty_since.value_or(core::kDistantPast));
}

// When the model's horizon reaches the interval, so that those before it are owed.
Instant horizon_reaches(const Model& model, IntervalNo interval) {
    Instant time = model.time_axis->grid.boundary(interval);
    const Instant boundary = time;
    for (const catalog::Input& input : model.inputs) {
        time = std::max(time, core::advance(boundary, model.zone(), input.after));
    }
    return core::advance(time, model.zone(), model.definition.delay);
}

Instant first_change(const Model& model, const RangeSet& intervals) {
    const core::ChangeTimes& times = model.ledger.changed_at;
    const Instant dated = core::earliest(times, intervals);
    RangeSet undated = intervals;
    for (const auto& [range, time] : times.around(intervals.hull())) {
        undated -= range;
    }
    return undated.empty() ? dated : std::min(dated, last_look(model));
}

// An open interval that is built in part is always owed, but is stale only if it may have changed.
Instant open_interval_stale_since(const Model& model, IntervalNo interval) {
    const Instant opened = core::advance(model.time_axis->grid.boundary(interval), model.zone(),
                                         model.definition.delay);
    if (!model.ledger.query_versions.at(interval)) {
        return opened;
    }
    const Instant changed = core::earliest(model.ledger.changed_at, core::only(interval));
    return model.hears_every_change() ? changed : std::min(changed, last_look(model));
}

Instant owed_since(const Model& model, const RangeSet& intervals, core::Reason reason) {
    const IntervalNo first = intervals.hull().first;
    switch (reason) {
    case core::Reason::restated:
    case core::Reason::changed:
        return first_change(model, intervals);
    case core::Reason::missing:
        if (!model.time_axis) {
            return model.ledger.empty_since.value_or(last_look(model));
        }
        return std::min(horizon_reaches(model, first + 1),
                        model.definition.allow_partial && model.ledger.query_versions.at(first)
                            ? open_interval_stale_since(model, first)
                            : core::kDistantFuture);
    case core::Reason::lookback:
        return horizon_reaches(model, model.ledger.provisional.at(first).value_or(first) + 1);
    case core::Reason::partial:
        return open_interval_stale_since(model, first);
    case core::Reason::clock:
        return model.ledger.clock_due;
    case core::Reason::unsettled:
    case core::Reason::untracked:
        break;
    }
    return last_look(model);
}

Instant own_stale_since(const ModelState& state) {
    const Model& model = state.model;

    // A model that can build nothing more may owe nothing, and is not fresh for all that.
    Instant since = state.cut_off || state.starved || !model.definition.stored_query ||
                            model.ledger.needs_reshape
                        ? last_look(model)
                        : core::kDistantFuture;
    for (const auto& [range, reason] : state.debt.entries()) {
        if (const RangeSet owed = RangeSet(range) - state.uncovered; !owed.empty()) {
            since = std::min(since, owed_since(model, owed, reason));
        }
    }

    // The reason for a debt does not hide an earlier one of another kind, or one that is not known.
    if (model.ledger.is_outdated_by_clock(state.outlook)) {
        since = std::min(since, model.ledger.clock_due);
    }
    if (!model.time_axis && !model.hears_every_change()) {
        since = std::min(since, last_look(model));
    }
    return since;
}

} // namespace

bool may_monitor(Oid relid) {
    return pg::call([] { return has_privs_of_role(GetUserId(), ROLE_PG_MONITOR); }) ||
           may_see(relid);
}

std::vector<Oid> monitored_models() {
    std::vector<Oid> models = catalog::all_models(SnapshotMode::statement);
    std::erase_if(models, [](Oid model) { return !may_monitor(model); });
    return models;
}

Instant stale_since(Assessor& assessor, Oid relid) {
    Instant since = core::kDistantFuture;
    std::set<Oid> seen{relid};
    for (std::vector<Oid> pending{relid}; !pending.empty();) {
        const ModelState* state = assessor.find(pending.back());
        pending.pop_back();
        if (state == nullptr) {
            continue;
        }
        since = std::min(since, own_stale_since(*state));
        for (const catalog::Input& input : state->model.inputs) {
            if (seen.insert(input.input).second) {
                pending.push_back(input.input);
            }
        }
    }
    return since;
}

// No lag asks for more than one poll a second.
bool is_past_its_lag(Assessor& assessor, Oid relid) {
    const Model& model = assessor.of(relid).model;
    if (!model.definition.lag) {
        return false;
    }
    const Instant since = stale_since(assessor, relid);
    return core::due_by_time(core::advance(since, model.zone(), *model.definition.lag), since) <
           assessor.until();
}

} // namespace strata
