#include "engine/survey.h"

#include "core/graph.h"
#include "engine/link.h"
#include "pg/partitioning.h"
#include "pg/relation.h"

namespace strata::engine {
namespace {

Range before(IntervalNo n) {
    return {core::kBeforeAll, n};
}

Range from(IntervalNo n) {
    return {n, core::kAfterAll};
}

[[noreturn]] void refuse_depth() {
    pg::raise({.code = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               .message = fmt("models may be at most {} deep", core::kMaxDepth),
               .hint = "Fold some of the models in the chain into one, or into views."});
}

std::vector<Oid> checked(core::Ordering ordering) {
    if (!ordering.cycle.empty()) {
        std::vector<std::string> names;
        for (const Oid model : ordering.cycle) {
            names.push_back(fmt("\"{}\"", pg::name_of(model)));
        }
        pg::raise({.code = ERRCODE_INVALID_RECURSION,
                   .message = "models would form a cycle: " + join(names, " reads "),
                   .hint = "A model cannot read itself, directly or through others."});
    }
    if (ordering.depth > core::kMaxDepth) {
        refuse_depth();
    }
    return std::move(ordering.order);
}

// From when an input's partitions have room for rows, if it is cut by its time column. A reader
// without intervals has no such column unless one is set, and goes by any time that cuts the input.
Instant lowest_bound(catalog::Input input, IfLocked if_locked) {
    const std::vector<int> key = pg::range_key(input.input);
    if (key.size() != 1 || key.front() == 0) {
        return core::kDistantPast;
    }
    if (!input.time_column && !load_link(input).reach()) {
        input.time_column = pg::column_name(input.input, key.front());
    }
    const Link link = load_link(input);
    if (link.column() != key.front()) {
        return core::kDistantPast;
    }
    const auto list = if_locked == IfLocked::wait ? pg::range_partitions : pg::peek_at_partitions;
    const auto partitions = list(input.input, link.column(), link.type());
    if (partitions.empty()) {
        return pg::has_partitions(input.input) ? core::kDistantPast : core::kDistantFuture;
    }
    const auto& [oldest, keys] = partitions.front();
    input.input = oldest;
    return std::max(link.instant(keys.from),
                    std::min(lowest_bound(input, if_locked), link.instant(keys.to)));
}

// What one input asks of the model that reads it.
struct Demands {
    Instant since = core::kDistantPast;
    Instant upper = core::kDistantFuture;
    RangeSet uncovered{};
    RangeSet early{};
    RangeSet blocked{};
    RangeSet in_flux{};
};

Demands interval_by_interval(const Link& link, const Standing& upstream) {
    const Model& model = upstream.model;
    const RangeSet lost = upstream.uncovered - model.ledger.built;
    const RangeSet due = upstream.arrears() - upstream.early;
    const RangeSet unbuilt = RangeSet(core::kAllIntervals) - model.ledger.built;
    return {.uncovered = link.touched_by(model, lost),
            .early = link.touched_by(model, (unbuilt | upstream.arrears()) - due - lost),
            .blocked = link.touched_by(model, due),
            .in_flux = link.touched_by(model, upstream.in_flux)};
}

Demands as_a_whole(const Standing& upstream) {
    const bool current = (upstream.arrears() - upstream.early).empty();

    // Such a reader cannot pass a gap on, so for it the model is complete only after the last one.
    Instant since = upstream.since;
    if (const Model& model = upstream.model; model.frame) {
        const RangeSet lost = (upstream.uncovered & model.lifetime()) - model.ledger.built;
        since = std::max(since, model.frame->grid.boundary(lost.hull().end));
    }
    return {.since = since,
            .upper = upstream.watermark,
            .blocked = current ? Range{} : core::kAllIntervals};
}

// The first interval that could read a row written at this time or later.
IntervalNo first_exposed(const Model& model, Instant time) {
    IntervalNo first = model.frame->grid.floor(time);
    for (const catalog::Input& input : model.inputs) {
        if (!input.after.is_zero()) {
            const core::Reach reach(model.frame->grid, {input.before, input.after});
            first = std::min(first, reach.first_beyond(time));
        }
    }
    return first;
}

} // namespace

RangeSet Standing::arrears() const {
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

const Standing* Survey::known(Oid relid) const {
    const auto found = known_.find(relid);
    return found != known_.end() && found->second ? &*found->second : nullptr;
}

const Standing* Survey::find(Oid relid) {
    if (known_.contains(relid)) {
        return known(relid);
    }
    if (std::optional<Model> model = find_model(relid, sight_)) {
        return &assess(std::move(*model));
    }
    known_[relid] = std::nullopt;
    return nullptr;
}

const Standing& Survey::of(Oid relid) {
    const Standing* standing = find(relid);
    return standing != nullptr ? *standing : assess(load_model(relid, sight_));
}

core::Outlook Survey::outlook_of(const Model& model) const {
    if (!model.frame) {
        // What a cursor model awaits holds back its floor, and makes nothing owed.
        core::Outlook outlook{.lifetime = kWhole, .horizon = kWhole.end, .open = {}};
        for (const auto& [transaction, intervals] : model.ledger.awaiting) {
            outlook.open.emplace(transaction, core::kAfterAll);
        }
        return outlook;
    }
    const catalog::Definition& definition = model.definition;
    const core::Grid& grid = model.frame->grid;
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

catalog::Frontier Survey::source_frontier(const catalog::Input& input) const {
    catalog::Frontier frontier =
        catalog::load_one<catalog::Frontier>({.relation = input.input, .sight = sight_})
            .value_or(catalog::Frontier{});

    // Whether DETACH CONCURRENTLY has taken a partition yet depends on the snapshot.
    pg::with_snapshot(sight_, [&] {
        frontier.since = std::max(frontier.since, lowest_bound(input, if_locked_));
    });
    return frontier;
}

void Survey::weigh_input(Standing& standing, const catalog::Input& input) {
    const Link link(standing.model.frame, standing.model.zone(), input);
    Demands demands;
    if (const Standing* upstream = find(input.input)) {
        demands = link.follows(upstream->model) ? interval_by_interval(link, *upstream)
                                                : as_a_whole(*upstream);
        standing.watermark = std::min(standing.watermark, upstream->watermark);
    } else {
        const catalog::Frontier frontier = source_frontier(input);
        demands = {.since = frontier.since, .upper = frontier.upper};
        standing.watermark = std::min(standing.watermark, frontier.upper);
    }

    if (link.reach()) {
        demands.uncovered.add(before(link.reach()->first_covered(demands.since)));
        demands.early.add(from(link.reach()->first_beyond(demands.upper)));

        // An interval is not yet owed while the time that it reads is still passing.
        if (!input.after.is_zero()) {
            const Instant now =
                core::advance(until_, standing.model.zone(), standing.model.definition.delay, -1);
            const Range unripe = from(link.reach()->first_beyond(now));
            standing.debt.erase(core::overlap(unripe, standing.outlook.ended()));
        }
    }

    // An input that has nothing yet says nothing of the rows that a cursor model will take from it.
    if (core::is_finite(demands.since) || !standing.model.definition.cursor_column) {
        standing.inputs_since = std::max(standing.inputs_since, demands.since);
    }
    standing.uncovered |= demands.uncovered;
    standing.early |= demands.early;
    standing.blocked |= demands.blocked;
    standing.in_flux |= demands.in_flux;

    // Name an input that is behind in preference to one that is merely not there yet.
    const RangeSet waiting = standing.owed() & standing.outlook.ended();
    if (!(demands.blocked & waiting).empty() ||
        (standing.waits_for == InvalidOid && !(demands.early & waiting).empty())) {
        standing.waits_for = input.input;
    }
}

const Standing& Survey::assess(Model model) {
    const Oid id = model.id();
    if (assessing_.contains(id) || assessing_.size() > core::kMaxDepth) {
        assessing_.clear();
        all_in_order();
        refuse_depth();
    }

    Standing standing{std::move(model)};
    const Model& subject = standing.model;
    const core::Ledger& ledger = subject.ledger;
    standing.outlook = outlook_of(subject);
    standing.debt = ledger.owed(standing.outlook);
    if (!subject.frame && standing.debt.empty() &&
        (!subject.hears_every_change() || !ledger.failures.empty())) {
        standing.debt.set(kWhole, core::Reason::untracked);
    }

    const Range life = standing.outlook.lifetime;
    if (subject.frame) {
        const IntervalNo cut = subject.frame->grid.ceil(subject.progress.since);
        standing.uncovered = before(std::max(life.first, cut)) | (ledger.built & from(life.end));
    }
    {
        std::set<Oid> path = assessing_;
        path.insert(id);
        const pg::Override<std::set<Oid>> deeper(assessing_, path);
        for (const catalog::Input& input : subject.inputs) {
            weigh_input(standing, input);
        }
    }

    standing.in_flux |= ledger.unfinished() | (RangeSet(life) - ledger.built);
    standing.in_flux = (standing.in_flux & life) - standing.uncovered;
    if (subject.frame) {
        standing.since = subject.frame->grid.boundary(
            core::first_complete(life, ledger.built, standing.uncovered));
        if ((standing.early & life).empty()) {
            standing.watermark = core::kDistantFuture;
        }
    } else {
        standing.since = ledger.built.empty() ? standing.inputs_since : subject.progress.since;

        // A full model takes on a frontier that has moved, even if no row has moved with it.
        if (!subject.definition.cursor_column && standing.since != standing.inputs_since &&
            standing.debt.empty()) {
            standing.debt.set(kWhole, core::Reason::changed);
        }
    }
    if (standing.waiting().empty()) {
        standing.waits_for = InvalidOid;
    }
    return *(known_[id] = std::move(standing));
}

void Survey::suppose_built(Oid relid) {
    const Standing& standing = of(relid);
    const RangeSet ready = standing.ready();
    Model model = standing.model;
    const bool is_loaded_anew = !model.definition.cursor_column || model.ledger.built.empty() ||
                                !model.ledger.restated.empty();
    if (!model.frame && !ready.empty() && is_loaded_anew) {
        model.progress.since = standing.inputs_since;
    }
    model.ledger.record_success(ready, standing.outlook, model.definition.query_version);
    assess(std::move(model));
}

std::vector<Oid> with_upstream(Oid model, Sight sight) {
    return checked(core::dependency_order({model}, [&](Oid reader) {
        std::vector<Oid> upstream;
        for (const auto& input : catalog::load<catalog::Input>({reader, sight})) {
            const auto definition = catalog::load_one<catalog::Definition>({input.input, sight});
            if (definition && !definition->paused) {
                upstream.push_back(input.input);
            }
        }
        return upstream;
    }));
}

std::vector<Oid> all_in_order() {
    std::vector<Oid> models;
    std::map<Oid, std::vector<Oid>> upstream;
    for (const catalog::Progress& row : catalog::load<catalog::Progress>({})) {
        models.push_back(row.model);
        upstream[row.model] = {};
    }
    for (const catalog::Input& input : catalog::load<catalog::Input>({})) {
        if (upstream.contains(input.model) && upstream.contains(input.input)) {
            upstream[input.model].push_back(input.input);
        }
    }
    return checked(core::dependency_order(models, [&](Oid model) { return upstream[model]; }));
}

} // namespace strata::engine
