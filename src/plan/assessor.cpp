#include "plan/assessor.h"

#include "core/chain.h"
#include "core/graph.h"
#include "keys/foresight.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "plan/graph.h"
#include "plan/watched_tables.h"

namespace strata {
namespace {

Range before(IntervalNo n) {
    return {core::kBeforeAll, n};
}

Range from(IntervalNo n) {
    return {n, core::kAfterAll};
}

// What one input asks of the model that reads it.
struct Demands {
    Instant since = core::kDistantPast;
    Instant upper = core::kDistantFuture;
    RangeSet uncovered{};
    RangeSet early{};
    RangeSet blocked{};
    RangeSet may_change{};
    RangeSet stalled{};
    RangeSet behind{};
};

Demands interval_by_interval(const InputMapping& mapping, const ModelState& upstream) {
    const Model& model = upstream.model;
    const RangeSet lost = upstream.uncovered - model.ledger.built;
    const RangeSet due = (upstream.overdue() | upstream.in_wake) - upstream.early;
    const RangeSet unbuilt = RangeSet(core::kAllIntervals) - model.ledger.built;
    return {.uncovered = mapping.touched_by(model, lost),
            .early = mapping.touched_by(model, (unbuilt | upstream.overdue()) - due - lost),
            .blocked = mapping.touched_by(model, due),
            .may_change = mapping.touched_by(model, upstream.may_change),
            .stalled = mapping.touched_by(model, upstream.failed() | upstream.stalled),
            .behind = mapping.touched_by(model, upstream.behind - upstream.early)};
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
            .blocked = current ? Range{} : core::kAllIntervals,
            .stalled =
                (upstream.failed() | upstream.stalled).empty() ? Range{} : core::kAllIntervals,
            .behind = (upstream.behind - upstream.early).empty() ? Range{} : core::kAllIntervals};
}

// Why the model can build nothing more, if that is for want of the input's rows before `since`.
std::optional<pg::Report> starvation(const ModelState& state, const catalog::Input& input,
                                     const core::Reach& reach, Instant since) {
    const Model& model = state.model;
    const core::Grid& grid = model.time_axis->grid;
    const Range life = state.outlook.lifetime;
    const IntervalNo newest = std::min(state.outlook.horizon, life.end - 1);
    const IntervalNo first = reach.first_covered(since);
    if (!life.contains(newest) || first <= newest) {
        return std::nullopt;
    }
    const bool is_for_margin = grid.ceil(since) <= newest;
    if (model.ledger.built.empty()) {
        // A new model may well have to wait for its window to fill.
        const Instant in_a_year =
            core::advance(grid.boundary(newest + 1), grid.zone(), {.months = 12});
        if (!is_for_margin || (life.contains(first) && grid.boundary(first) <= in_a_year)) {
            return std::nullopt;
        }
    } else if (model.ledger.built.contains(newest) && (!is_for_margin || state.debt.empty())) {
        return std::nullopt; // it has reached its stop, and outlives its input
    } else if (!is_for_margin && newest == state.outlook.horizon &&
               model.ledger.built.contains(newest - 1)) {
        return std::nullopt; // only the open interval is cut, and the next may be whole
    }

    const std::string name = pg::name_of(input.input);
    const std::string extent =
        core::is_finite(since) ? "only since " + pg::describe(since, model.zone()) : "for no time";
    if (!is_for_margin) {
        return pg::Report{
            .message = fmt("no new interval can be built: \"{}\" is complete {}", name, extent),
            .hint = "Keep that input's rows for longer, or give the model an earlier stop."};
    }
    return pg::Report{
        .message =
            fmt("no interval can be built: each reads {} of \"{}\" before it, which is complete {}",
                pg::describe(input.before), name, extent),
        .hint =
            fmt("Shorten the margin in the query, or with strata.set_input({}, {}, before => ...).",
                pg::regclass_literal(model.id()), pg::regclass_literal(input.input))};
}

// A reader would owe nothing for the intervals that an upstream model can never build.
std::optional<pg::Report> inherited_starvation(const ModelState& state, const ModelState& upstream,
                                               const RangeSet& uncovered) {
    const IntervalNo newest = std::min(state.outlook.horizon, state.outlook.lifetime.end - 1);
    if (!(uncovered - state.model.ledger.built).contains(newest)) {
        return std::nullopt;
    }
    return pg::Report{.message = fmt("no new interval can be built: \"{}\" can build none",
                                     upstream.model.name()),
                      .hint = "Its row in strata.status says why."};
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

pg::Report broken_chain(const Model& model, IntervalNo first, IntervalNo first_kept) {
    const core::Grid& grid = model.time_axis->grid;
    const Instant new_start = grid.boundary(std::max(first, first_kept + 1));
    return {
        .message = fmt(
            "no new interval can be built: the previous rows for {} are gone, or can never be built",
            pg::describe(grid.boundary(first), model.zone())),
        .hint = fmt(
            "Bring back the input's rows and lower its since, or begin again from no rows with strata.alter_model({}, start => {}).",
            pg::regclass_literal(model.id()), pg::literal(pg::describe(new_start, model.zone())))};
}

// In a chained model, whatever keeps one interval from being right does so for all later ones.
void weigh_chain(ModelState& state) {
    const Model& model = state.model;
    const core::Ledger& ledger = model.ledger;
    const Range life = state.outlook.lifetime;
    const IntervalNo first_kept = model.time_axis->grid.ceil(model.progress.since);
    const RangeSet unreachable = core::unreachable_links(ledger, life, state.uncovered, first_kept);
    if (!state.starved && (unreachable - ledger.built).contains(life.end - 1)) {
        state.starved = broken_chain(model, unreachable.ranges().back().first, first_kept);
    }
    state.uncovered |= unreachable;

    state.held = RangeSet(core::from_first_of(state.waiting())) |
                 core::beyond_first_gap(ledger, life, state.uncovered, state.ready());
    const RangeSet open = ledger.built - state.uncovered;
    state.in_wake = (open & core::from_first_of(state.overdue())) - state.overdue();
    state.stalled =
        open & core::from_first_of((state.stalled & open) |
                                   (state.in_wake & core::from_first_of(state.failed())));
    state.may_change = core::from_first_of((state.may_change & life) - state.uncovered);
    state.behind = core::from_first_of(((state.behind & life) - state.uncovered) | state.overdue());
}

// A lookback that is yet to come does not delay the seal. A transaction that may still commit rows
// of the interval does.
RangeSet find_sealable(const ModelState& state, Instant until) {
    const Model& model = state.model;
    const core::Ledger& ledger = model.ledger;
    if (!model.definition.seal_after || !model.definition.stored_query || state.cut_off) {
        return {};
    }
    const core::Grid& grid = model.time_axis->grid;
    const Range old =
        before(grid.floor(core::advance(until, grid.zone(), *model.definition.seal_after, -1)));
    RangeSet unsure = state.behind | state.early | state.stalled | ledger.restated |
                      ledger.changed | ledger.refined;
    for (const auto& [transaction, intervals] : ledger.awaiting) {
        unsure |= intervals;
    }
    unsure -= state.uncovered;
    if (ledger.is_chained) {
        unsure = core::from_first_of(unsure);
    }
    return (ledger.built & old & state.outlook.ended()) - ledger.closed - unsure;
}

} // namespace

RangeSet ModelState::within_reach() const {
    return ready() | ((in_wake & outlook.ended()) - held);
}

std::vector<Range> ModelState::order_of_work(const RangeSet& intervals) const {
    return model.ledger.is_chained ? intervals.ranges()
                                   : core::order_of_work(intervals, model.ledger.failures);
}

RangeSet ModelState::overdue() const {
    RangeSet result;
    for (const auto& [range, reason] : debt.entries()) {
        const bool failed_look = reason > core::Reason::partial && !model.ledger.failures.empty();
        if (reason < core::Reason::partial || failed_look) {
            result.add(range);
        }
    }
    return result - uncovered;
}

RangeSet ModelState::failed() const {
    return cut_off || !model.definition.stored_query || model.ledger.needs_reshape
               ? overdue()
               : overdue() & model.ledger.failures.keys();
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
        if (follows_joins_) {
            dismiss_unreached(*model, snapshot_);
        }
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
        if (model.traits().mirrors_inputs) {
            outlook.clock =
                may_go_back_ ? until_ : std::max(until_, model.ledger.clock.value_or(until_));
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

    // A look can date only the transactions of a later one.
    const core::Look earlier =
        model.ledger.last_look.at <= looked_at_ ? model.ledger.last_look : core::Look{};
    core::Look& look = outlook.look = {.at = looked_at_, .oldest_running = looked_at_};

    // A late commit to a tracked input announces itself.
    const bool announced = model.hears_every_change();
    for (auto [key, began, is_prepared] : open_) {
        if (began == core::kDistantPast) {
            began = look.undated[key] = earlier.earliest_start(key, is_prepared);
        }
        if (!is_prepared) {
            look.oldest_running = std::min(look.oldest_running, began);
        }
        outlook.open.emplace(key, announced ? core::kAfterAll : first_exposed(model, began));
    }
    if (announced) {
        look = {};
    }
    return outlook;
}

Assessor Assessor::afresh() const {
    Assessor fresh(until_, SnapshotMode::latest, open_);
    fresh.may_go_back_ = may_go_back_;
    fresh.looked_at_ = looked_at_;
    return fresh;
}

catalog::Frontier Assessor::source_frontier(const catalog::Input& input) const {
    return strata::source_frontier(input, snapshot_, if_locked_);
}

void Assessor::weigh_input(ModelState& state, const catalog::Input& input) {
    const InputMapping mapping(state.model.time_axis, state.model.zone(), input);
    Demands demands;
    const ModelState* upstream = find(input.input);
    if (upstream != nullptr) {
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

        if (!state.starved) {
            state.starved = starvation(state, input, *mapping.reach(),
                                       upstream != nullptr ? upstream->since : demands.since);
        }
        if (!state.starved && upstream != nullptr && upstream->starved) {
            state.starved = inherited_starvation(state, *upstream, demands.uncovered);
        }
        if (const core::Holding* past = recorded_past(state.model, input);
            past != nullptr && past->is_cut_by(demands.since)) {
            state.cut_off = lost_past(state.model, input.input);
        }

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
    state.behind |= demands.behind;

    const RangeSet stalled = (demands.stalled & state.model.ledger.built) - state.uncovered;
    if (input.tracked || !state.model.time_axis) {
        state.stalled |= stalled;
    }

    // Name an input that is behind in preference to one that is merely not there yet.
    const RangeSet waiting = state.owed() & state.outlook.ended();
    if (!(demands.blocked & waiting).empty() || !(stalled & state.stalled).empty() ||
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
    const bool owes_only_time = state.debt.at(kWhole.first) == core::Reason::clock;
    if (!subject.time_axis && (state.debt.empty() || owes_only_time) &&
        (!subject.hears_every_change() || (!owes_only_time && !ledger.failures.empty()))) {
        state.debt.set(kWhole, core::Reason::untracked);
    }

    const Range life = state.outlook.lifetime;
    if (subject.time_axis) {
        const IntervalNo cut = subject.time_axis->grid.ceil(subject.progress.since);
        state.uncovered = before(std::max(life.first, cut)) | (ledger.built & from(life.end)) |
                          (ledger.built & ledger.closed) | ledger.sealed;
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
    if (subject.time_axis && ledger.is_chained) {
        weigh_chain(state);
    }
    state.may_change = (state.may_change & life) - state.uncovered;
    state.stalled -= state.uncovered;
    if (state.may_change.empty() || ledger.may_lose_past) {
        state.cut_off = std::nullopt;
    }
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
            (state.debt.empty() || owes_only_time)) {
            state.debt.set(kWhole, core::Reason::changed);
        }
    }
    state.behind = ((state.behind & life) - state.uncovered) | state.overdue();
    if (subject.time_axis) {
        state.sealable = find_sealable(state, until_);
    }
    if (state.waiting().empty() && state.stalled.empty()) {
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
