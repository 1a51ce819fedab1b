#include "define/kept_seals.h"

#include "model/lock_order.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "plan/assessor.h"
#include "plan/graph.h"

namespace strata {

std::vector<catalog::Input> inputs_not_in(std::vector<catalog::Input> inputs,
                                          const std::vector<catalog::Input>& others) {
    std::erase_if(inputs, [&](const catalog::Input& input) {
        const auto other = std::ranges::find(others, input.input, &catalog::Input::input);
        return other != others.end() && other->time_column == input.time_column;
    });
    return inputs;
}

RangeSet sealed_by(const Model& model, const std::vector<catalog::Input>& inputs) {
    if (!model.time_axis || model.ledger.built.empty() || inputs.empty()) {
        return {};
    }
    const auto uncovered_with = [&](const std::vector<catalog::Input>& some) {
        Model trial = model;
        trial.inputs = some;
        trial.ledger.sealed = trial.ledger.closed = {};
        Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {});
        return assessor.assess(std::move(trial)).uncovered;
    };
    return (model.ledger.built & uncovered_with(inputs)) - uncovered_with({});
}

void keep_seals(Model& model, const RangeSet& earlier, const std::vector<catalog::Input>& arrived) {
    RangeSet& sealed = model.ledger.sealed;
    sealed |= earlier;
    if (sealed.empty() || (earlier.empty() && arrived.empty())) {
        return;
    }
    sealed -= sealed_by(model, arrived);
    if (const std::optional<core::Period> period = model.period(sealed.hull()); !sealed.empty()) {
        pg::notice({.message = fmt("model \"{}\" keeps {}", model.name(),
                                   counted(sealed.size(), "sealed interval")),
                    .detail = "Nothing says that what it reads now has all the rows of that time.",
                    .hint = fmt("If it has, call strata.restate({}, {}, {}, discard => true).",
                                pg::regclass_literal(model.id()),
                                pg::literal(pg::describe(period->from, model.zone())),
                                pg::literal(pg::describe(period->to, model.zone())))});
    }
}

void keep_seals_of_readers(const Model& model) {
    if (!model.traits().mirrors_inputs || !core::is_finite(model.progress.since) ||
        Assessor(pg::transaction_start(), SnapshotMode::latest, {}).assess(model).inputs_since >=
            model.progress.since) {
        return;
    }
    for (const catalog::Input& input : readers_through_full_models(model.id())) {
        Model reader = lock_to_change(input.model);
        if (const RangeSet sealed = sealed_by(reader, {input}); !sealed.empty()) {
            keep_seals(reader, sealed, {});
            reader.save();
        }
    }
}

void keep_all_seals(Oid relid) {
    Model model = lock_to_change(relid);
    if (const RangeSet sealed = sealed_by(model, model.inputs); !sealed.empty()) {
        model.ledger.sealed |= sealed;
        model.save();
    }
}

} // namespace strata
