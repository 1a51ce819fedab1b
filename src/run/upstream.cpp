#include "run/upstream.h"

#include "core/graph.h"
#include "model/access.h"

namespace strata {

std::vector<Oid> upstream_to_bring(Assessor& assessor, Oid relid, bool obeys_schedules) {
    const auto is_brought = [&](Oid input) {
        const ModelState* state = assessor.find(input);
        if (state == nullptr || !may_refresh(input)) {
            return false;
        }
        const Model& model = state->model;
        return model.hears_every_change() && !model.traits().accumulates &&
               !model.definition.paused && model.progress.failures == 0 &&
               (!obeys_schedules || catalog::load_schedule(input, model.zone()).entries().empty());
    };
    const auto upstream_of = [&](Oid reader) {
        std::vector<Oid> upstream;
        for (const catalog::Input& input : catalog::inputs_of(reader)) {
            if (is_brought(input.input)) {
                upstream.push_back(input.input);
            }
        }
        return upstream;
    };
    std::vector<Oid> models = core::dependency_order({relid}, upstream_of).order;
    std::erase(models, relid);
    return models;
}

// Only its causes tell that the open interval has changed.
RangeSet pending_changes(const ModelState& state) {
    const core::Ledger& ledger = state.model.ledger;
    const RangeSet changed =
        ledger.is_outdated_by_clock(state.outlook)
            ? kWhole
            : ledger.changed | ledger.refined | core::all_intervals_of(ledger.causes);
    return (state.ready() & changed).empty() ? RangeSet() : changed | state.in_wake;
}

bool is_any_behind(Assessor& assessor, const std::vector<Oid>& models) {
    return std::ranges::any_of(models, [&](Oid relid) {
        assessor.forget(relid);
        const ModelState* state = assessor.find(relid);
        return state != nullptr && !pending_changes(*state).empty();
    });
}

} // namespace strata
