#include "plan/assessor.h"

#include "core/graph.h"
#include "model/input_mapping.h"
#include "pg/partitioning.h"
#include "plan/graph.h"

namespace strata {
namespace {

Range before(IntervalNo n) {
    return {core::kBeforeAll, n};
}

Range from(IntervalNo n) {
    return {n, core::kAfterAll};
}

// From when an input's partitions have room for rows, if it is cut by its time column. A reader
// without intervals has no such column unless one is set, and goes by any time that cuts the input.
Instant lowest_bound(catalog::Input input, IfLocked if_locked) {
    const std::vector<int> key = pg::range_key(input.input);
    if (key.size() != 1 || key.front() == 0) {
        return core::kDistantPast;
    }
    if (!input.time_column && !load_input_mapping(input).reach()) {
        input.time_column = pg::column_name(input.input, key.front());
    }
    const InputMapping mapping = load_input_mapping(input);
    if (mapping.column() != key.front()) {
        return core::kDistantPast;
    }
    const auto list = if_locked == IfLocked::wait ? pg::range_partitions : pg::peek_at_partitions;
    const auto partitions = list(input.input, mapping.column(), mapping.type());
    if (partitions.empty()) {
        return pg::has_partitions(input.input) ? core::kDistantPast : core::kDistantFuture;
    }
    const auto& [oldest, keys] = partitions.front();
    input.input = oldest;
    return std::max(mapping.instant(keys.from),
                    std::min(lowest_bound(input, if_locked), mapping.instant(keys.to)));
}

// What one input asks of the model that reads it.
struct Demands {
    Instant since = core::kDistantPast;
    Instant upper = core::kDistantFuture;
    RangeSet uncovered{};
    RangeSet early{};
    RangeSet blocked{};
    RangeSet may_change{};
};

Demands interval_by_interval(const InputMapping& mapping, const ModelState& upstream) {
    const Model& model = upstream.model;
    const RangeSet lost = upstream.uncovered - model.ledger.built;
    const RangeSet due = upstream.overdue() - upstream.early;
    const RangeSet unbuilt = RangeSet(core::kAllIntervals) - model.ledger.built;
    return {.uncovered = mapping.touched_by(model, lost),
            .early = mapping.touched_by(model, (unbuilt | upstream.overdue()) - due - lost),
            .blocked = mapping.touched_by(model, due),
            .may_change = mapping.touched_by(model, upstream.may_change)};
}

Demands as_a_whole(const ModelState& upstream) {
    const bool current = (upstream.overdue() - upstream.early).empty();

    // Such a reader cannot pass a gap on, so for it the model is complete only after the last one.
    Instant since = upstream.since;
    if (const Model& model = upstream.model; model.time_axis) {
        const RangeSet lost = (upstream.uncovered & model.lifetime()) - model.ledger.built;
        since = std::max(since, model.time_axis->grid.boundary(lost.hull().end));
    }
    return {.since = since,
            .upper = upstream.watermark,
            .blocked = current ? Range{} : core::kAllIntervals};
}

// The first interval that could read a row written at this time or later.
IntervalNo first_exposed(const Model& model, Instant time) {
    IntervalNo first = model.time_axis->grid.floor(time);
    for (const catalog::Input& input : model.inputs) {
        if (!input.after.is_zero()) {
            const core::Reach reach(model.time_axis->grid, {input.before, input.after});
            first = std::min(first, reach.first_beyond(time));
        }
    }
    return first;
}

} // namespace

RangeSet ModelState::overdue() const {
    RangeSet result;
    for (const auto& [range, reason] : debt.entries()) {
        const bool failed_look =
            reason == core::Reason::untracked && !model.ledger.failures.empty();
        if (reason < core::Reason::partial || failed_look) {
            result.add(range);
        }
    }
    return result - uncovered;
}

const ModelState* Assessor::known(Oid relid) const {
    const auto found = known_.find(relid);
    return found != known_.end() && found->second ? &*found->second : nullptr;
}

const ModelState* Assessor::find(Oid relid) {
    if (known_.contains(relid)) {
        return known(relid);
    }
    if (std::optional<Model> model = find_model(relid, snapshot_)) {
        return &assess(std::move(*model));
    }
    known_[relid] = std::nullopt;
    return nullptr;
}

const ModelState& Assessor::of(Oid relid) {
    const ModelState* state = find(relid);
    return state != nullptr ? *state : assess(load_model(relid, snapshot_));
}

core::Outlook Assessor::outlook_of(const Model& model) const {
    if (!model.time_axis) {
        // What a cursor model awaits holds back its floor, and makes nothing owed.
        core::Outlook outlook{.lifetime = kWhole, .horizon = kWhole.end, .open = {}};
        for (const auto& [transaction, intervals] : model.ledger.awaiting) {
            outlook.open.emplace(transaction, core::kAfterAll);
        }
        return outlook;
    }
    const catalog::Definition& definition = model.definition;
    const core::Grid& grid = model.time_axis->grid;
    core::Outlook outlook{.lifetime = model.lifetime(),
                          .horizon =
                              grid.floor(core::advance(until_, grid.zone(), definition.delay, -1)),
                          .lookback = definition.lookback,
                          .allow_partial = definition.allow_partial,
                          .open = {}};

    // A late commit to a tracked input announces itself.
    const bool announced = model.hears_every_change();
    for (const pg::OpenTransaction& transaction : open_) {
        outlook.open.emplace(transaction.key,
                             announced ? core::kAfterAll : first_exposed(model, transaction.began));
    }
    return outlook;
}

catalog::Frontier Assessor::source_frontier(const catalog::Input& input) const {
    catalog::Frontier frontier = catalog::declared_frontier(input.input, snapshot_);

    // Whether DETACH CONCURRENTLY has taken a partition yet depends on the snapshot.
    pg::with_snapshot(snapshot_, [&] {
        frontier.since = std::max(frontier.since, lowest_bound(input, if_locked_));
    });
    return frontier;
}

void Assessor::weigh_input(ModelState& state, const catalog::Input& input) {
    const InputMapping mapping(state.model.time_axis, state.model.zone(), input);
    Demands demands;
    if (const ModelState* upstream = find(input.input)) {
        demands = mapping.follows(upstream->model) ? interval_by_interval(mapping, *upstream)
                                                   : as_a_whole(*upstream);
        state.watermark = std::min(state.watermark, upstream->watermark);
    } else {
        const catalog::Frontier frontier = source_frontier(input);
        demands = {.since = frontier.since, .upper = frontier.upper};
        state.watermark = std::min(state.watermark, frontier.upper);
    }

    if (mapping.reach()) {
        demands.uncovered.add(before(mapping.reach()->first_covered(demands.since)));
        demands.early.add(from(mapping.reach()->first_beyond(demands.upper)));

        // An interval is not yet owed while the time that it reads is still passing.
        if (!input.after.is_zero()) {
            const Instant now =
                core::advance(until_, state.model.zone(), state.model.definition.delay, -1);
            const Range unripe = from(mapping.reach()->first_beyond(now));
            state.debt.erase(core::overlap(unripe, state.outlook.ended()));
        }
    }

    // An empty input has no `since` yet, so a model that accumulates must not inherit one from it.
    if (core::is_finite(demands.since) || !state.model.traits().accumulates) {
        state.inputs_since = std::max(state.inputs_since, demands.since);
    }
    state.uncovered |= demands.uncovered;
    state.early |= demands.early;
    state.blocked |= demands.blocked;
    state.may_change |= demands.may_change;

    // Name an input that is behind in preference to one that is merely not there yet.
    const RangeSet waiting = state.owed() & state.outlook.ended();
    if (!(demands.blocked & waiting).empty() ||
        (state.waits_for == InvalidOid && !(demands.early & waiting).empty())) {
        state.waits_for = input.input;
    }
}

const ModelState& Assessor::assess(Model model) {
    const Oid id = model.id();
    if (assessing_.contains(id) || assessing_.size() > core::kMaxDepth) {
        assessing_.clear();
        all_in_order();
        refuse_depth();
    }

    ModelState state{std::move(model)};
    const Model& subject = state.model;
    const core::Ledger& ledger = subject.ledger;
    state.outlook = outlook_of(subject);
    state.debt = ledger.owed(state.outlook);
    if (!subject.time_axis && state.debt.empty() &&
        (!subject.hears_every_change() || !ledger.failures.empty())) {
        state.debt.set(kWhole, core::Reason::untracked);
    }

    const Range life = state.outlook.lifetime;
    if (subject.time_axis) {
        const IntervalNo cut = subject.time_axis->grid.ceil(subject.progress.since);
        state.uncovered = before(std::max(life.first, cut)) | (ledger.built & from(life.end));
    }
    {
        std::set<Oid> path = assessing_;
        path.insert(id);
        const pg::Override<std::set<Oid>> deeper(assessing_, path);
        for (const catalog::Input& input : subject.inputs) {
            weigh_input(state, input);
        }
    }

    state.may_change |= ledger.unfinished() | (RangeSet(life) - ledger.built);
    state.may_change = (state.may_change & life) - state.uncovered;
    if (subject.time_axis) {
        state.since = subject.time_axis->grid.boundary(
            core::first_complete(life, ledger.built, state.uncovered));
        if ((state.early & life).empty()) {
            state.watermark = core::kDistantFuture;
        }
    } else {
        state.since = ledger.built.empty() ? state.inputs_since : subject.progress.since;

        // A full model takes on a frontier that has moved, even if no row has moved with it.
        if (subject.traits().mirrors_inputs && state.since != state.inputs_since &&
            state.debt.empty()) {
            state.debt.set(kWhole, core::Reason::changed);
        }
    }
    if (state.waiting().empty()) {
        state.waits_for = InvalidOid;
    }
    return *(known_[id] = std::move(state));
}

void Assessor::suppose_built(Oid relid) {
    const ModelState& state = of(relid);
    const RangeSet ready = state.ready();
    Model model = state.model;
    const bool is_loaded_anew =
        !model.traits().accumulates || model.ledger.built.empty() || !model.ledger.restated.empty();
    if (!model.time_axis && !ready.empty() && is_loaded_anew) {
        model.progress.since = state.inputs_since;
    }
    model.ledger.record_success(ready, state.outlook, model.definition.query_version);
    assess(std::move(model));
}

Instant upper_of(const ModelState& state) {
    const Model& model = state.model;
    const IntervalNo first = model.time_axis ? model.time_axis->grid.floor(state.since) : 0;
    if (!model.time_axis || !model.ledger.built.contains(first)) {
        return core::kDistantFuture;
    }
    return model.time_axis->grid.boundary(core::end_of_stretch(first, model.ledger.built));
}

catalog::Frontier frontier_of(Assessor& assessor, const catalog::Input& input) {
    const ModelState* upstream = assessor.find(input.input);
    return upstream == nullptr ? assessor.source_frontier(input)
                               : catalog::Frontier{input.input, upstream->since,
                                                   upstream->model.time_axis ? upper_of(*upstream)
                                                                             : upstream->watermark};
}

} // namespace strata
