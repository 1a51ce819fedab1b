#include "read/status.h"

#include "core/graph.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "model/pinned_settings.h"
#include "pg/locks.h"
#include "pg/new_partitions.h"
#include "pg/settings.h"
#include "read/freshness.h"
#include "tracking/triggers.h"

namespace strata {
namespace {

// Looking at untracked inputs is routine, not a debt, unless it failed or is late for a lag.
RangeSet shown_as_owed(const ModelState& state, bool is_late) {
    if (is_late && !state.model.time_axis) {
        return state.owed();
    }
    return state.model.ledger.is_outdated_by_clock(state.outlook) ? kWhole : state.overdue();
}

core::RangeMap<core::IntervalState> states_of(const ModelState& state, bool is_late) {
    core::Debt debt = state.debt;
    if (!state.model.time_axis) {
        debt.erase(RangeSet(kWhole) - shown_as_owed(state, is_late));
    }
    return core::interval_states(state.model.ledger, debt, state.uncovered);
}

const char* state_name(const ModelState& state, bool is_late) {
    const Model& model = state.model;
    if (pg::is_locked_by_another(model.id(), pg::ModelLock::work) ||
        pg::is_locked_by_another(model.id(), pg::ModelLock::run)) {
        return "running";
    }
    if (model.definition.paused) {
        return "paused";
    }
    if (model.progress.failures > 0 || !model.definition.stored_query ||
        model.ledger.needs_reshape || state.cut_off || state.starved ||
        find_unset_setting(model.id())) {
        return "failing";
    }
    if (model.ledger.built.empty() && model.ledger.query_versions.empty()) {
        return "empty";
    }
    const bool has_triggers = std::ranges::all_of(model.inputs, [](const catalog::Input& input) {
        return tracking::unarmed_tables(input).empty();
    });
    return has_triggers && !is_late &&
                   (shown_as_owed(state, is_late) | state.waiting() | state.stalled).empty()
               ? "current"
               : "behind";
}

// The intervals of a reader that wait, or are out of date, on account of the given ones of an
// upstream model.
RangeSet waiting_for(const ModelState& reader, const catalog::Input& input,
                     const ModelState& upstream, const RangeSet& intervals) {
    const InputMapping mapping(reader.model.time_axis, reader.model.zone(), input);
    const auto reading = [&](const RangeSet& some) -> RangeSet {
        if (mapping.follows(upstream.model)) {
            return mapping.touched_by(upstream.model, some);
        }
        return some.empty() ? Range{} : core::kAllIntervals;
    };
    const RangeSet awaited = mapping.follows(upstream.model)
                                 ? intervals
                                 : (intervals & upstream.overdue()) - upstream.early;
    return (reader.waiting() & reading(awaited)) |
           (reader.stalled & reading(intervals & (upstream.failed() | upstream.stalled)));
}

// The models downstream that wait, directly or through others, for what this one owes.
std::vector<Oid> held_up_by(Assessor& assessor, Oid relid) {
    std::map<Oid, RangeSet> stuck{
        {relid, assessor.of(relid).overdue() | assessor.of(relid).in_wake}};
    std::vector<Oid> held;
    for (std::vector<Oid> pending{relid}; !pending.empty();) {
        const Oid upstream = pending.back();
        pending.pop_back();
        for (const catalog::Input& input : catalog::readers_of(upstream)) {
            const ModelState* reader = assessor.find(input.model);
            if (reader == nullptr) {
                continue;
            }
            RangeSet& known = stuck[input.model];
            const RangeSet more =
                waiting_for(*reader, input, assessor.of(upstream), stuck[upstream]) - known;
            if (more.empty()) {
                continue;
            }
            if (known.empty() && may_see(input.model)) {
                held.push_back(input.model);
            }
            known |= more;
            pending.push_back(input.model);
        }
    }
    return held;
}

// In a chained model, the failed interval that all later ones wait for.
std::optional<IntervalNo> failed_link(const ModelState& state) {
    const RangeSet failed = state.owed() & state.model.ledger.failures.keys();
    return state.model.ledger.is_chained && !failed.empty() ? std::optional(failed.hull().first)
                                                            : std::nullopt;
}

std::string describe_start(const Model& model, IntervalNo interval) {
    return pg::describe(model.time_axis->grid.boundary(interval), model.zone());
}

ModelState read_state(Oid relid) {
    return assessor_for_readers().assess(read_model(relid));
}

} // namespace

std::vector<Oid> visible_models() {
    const std::vector<Oid> all = catalog::all_models(SnapshotMode::statement);
    const std::set<Oid> known(all.begin(), all.end());
    const core::Ordering ordering = core::dependency_order(all, [&](Oid model) {
        std::vector<Oid> upstream;
        for (const catalog::Input& input : catalog::inputs_of(model, SnapshotMode::statement)) {
            if (known.contains(input.input)) {
                upstream.push_back(input.input);
            }
        }
        return upstream;
    });
    std::vector<Oid> models = ordering.cycle.empty() ? ordering.order : all;
    std::erase_if(models, [](Oid model) { return !may_see(model); });
    return models;
}

Assessor assessor_for_readers() {
    return {pg::transaction_start(), SnapshotMode::statement, pg::open_transactions(),
            IfLocked::peek};
}

Status status_of(Assessor& assessor, Oid relid) {
    const ModelState& state = assessor.of(relid);
    const Model& model = state.model;
    const bool is_late = is_past_its_lag(assessor, relid);
    Status status{.state = state_name(state, is_late),
                  .blocked_by = state.waits_for,
                  .since = state.since,
                  .upper = upper_of(state),
                  .owed = shown_as_owed(state, is_late).size(),
                  .last_error = model.progress.last_error,
                  .timeline = core::draw_timeline(states_of(state, is_late), kStatusWidth)};
    if (!model.definition.paused) {
        const core::Schedule schedule =
            catalog::load_schedule(relid, model.zone(), SnapshotMode::statement);
        status.next_refresh = schedule.next(assessor.until());
        status.retry_at = schedule.is_spent() ? std::nullopt : model.progress.retry_at;
    }
    if (const std::optional<IntervalNo> link = failed_link(state); link && status.last_error) {
        status.last_error = fmt("the interval from {} holds back all later ones: {}",
                                describe_start(model, *link), *status.last_error);
    }
    if (const auto& cause = state.cut_off ? state.cut_off : state.starved;
        cause && !status.last_error) {
        status.last_error = fmt("{}. {}", cause->message, cause->hint);
    }
    if (const std::optional<pg::Report> unset = find_unset_setting(relid)) {
        status.last_error = fmt("{}. {}", unset->message, unset->hint);
    }
    if (model.ledger.needs_reshape) {
        status.last_error = fmt("model \"{}\" needs a reshape", model.name());
    } else if (!model.definition.stored_query) {
        status.last_error =
            fmt("the query of model \"{}\" has been dropped, with something that it read",
                model.name());
    }
    if (status.owed > 0) {
        status.holds_up = held_up_by(assessor, relid);
    }
    return status;
}

void list_intervals(const ModelState& subject, pg::FunctionRef<void(const IntervalStatus&)> visit) {
    const core::Ledger& ledger = subject.model.ledger;
    Assessor assessor = assessor_for_readers();
    const auto states = states_of(subject, is_past_its_lag(assessor, subject.model.id()));
    core::RangeMap<core::Failure> failures = ledger.failures;
    if (const std::optional<IntervalNo> link = failed_link(subject)) {
        failures.set(RangeSet({*link, core::kAfterAll}) - failures.keys() - subject.uncovered,
                     {0, fmt("held back by the failed interval from {}",
                             describe_start(subject.model, *link))});
    }
    for (const auto& [range, state] : states.entries()) {
        if (state == core::IntervalState::unavailable) {
            continue;
        }
        const std::int64_t step = range.size() > pg::settings::max_intervals ? range.size() : 1;
        for (IntervalNo n = range.first; n < range.end; n += step) {
            visit({{n, n + step},
                   state,
                   state == core::IntervalState::built ? std::nullopt : subject.debt.at(n),
                   ledger.query_versions.at(n),
                   failures.at(n)});
        }
    }
}

std::vector<Gap> gaps(Oid relid) {
    const ModelState state = read_state(relid);
    const Model& model = state.model;
    std::vector<Gap> found;
    if (!model.time_axis) {
        return found;
    }
    const core::Grid& grid = model.time_axis->grid;
    const RangeSet unbuilt =
        RangeSet({grid.floor(state.since), model.ledger.built.hull().end}) - model.ledger.built;
    core::RangeMap<bool> is_unavailable;
    is_unavailable.set(unbuilt, false);
    is_unavailable.set(unbuilt & state.uncovered, true);
    for (const auto& [range, unavailable] : is_unavailable.entries()) {
        found.push_back({grid.period(range), unavailable ? "unavailable" : "missing"});
    }
    return found;
}

void assert_covered(Oid relid, core::Period period) {
    const ModelState state = read_state(relid);
    const Model& model = state.model;
    const auto refuse = [&](core::Period lacking, const std::string& detail, const char* hint) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("model \"{}\" does not cover {}", model.name(),
                                  pg::describe(lacking, model.zone())),
                   .detail = detail,
                   .hint = hint});
    };
    const Range wanted = model.time_axis ? intervals_in(model, period.from, period.to) : kWhole;
    if (period.from < state.since) {
        refuse({period.from, std::min(period.to, state.since)},
               fmt("It is complete only since {}.", pg::describe(state.since, model.zone())),
               "Ask for a later range, or read a model that goes back further.");
    }
    if (const RangeSet unbuilt = RangeSet(wanted) - model.ledger.built; !unbuilt.empty()) {
        refuse(model.period(unbuilt.ranges().front()).value_or(period), "That has not been built.",
               "strata.status and strata.gaps() show how far it has come.");
    }

    // For the statement that now reads what it has been promised.
    pg::learn_partitions(relid);
}

} // namespace strata
