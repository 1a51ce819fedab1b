#include "engine/status.h"

#include "engine/history.h"
#include "engine/link.h"
#include "engine/restate.h"
#include "pg/locks.h"
#include "pg/new_partitions.h"
#include "pg/relation.h"
#include "pg/settings.h"

namespace strata::engine {
namespace {

// Looking at untracked inputs is routine, not a debt, unless it failed.
core::RangeMap<core::IntervalState> states_of(const Standing& standing) {
    core::Debt debt = standing.debt;
    if (!standing.model.frame) {
        debt.erase(RangeSet(kWhole) - standing.arrears());
    }
    return core::interval_states(standing.model.ledger, debt, standing.uncovered);
}

const char* state_of(const Standing& standing) {
    const Model& model = standing.model;
    if (pg::is_locked_by_another(model.id(), pg::ModelLock::work) ||
        pg::is_locked_by_another(model.id(), pg::ModelLock::run)) {
        return "running";
    }
    if (model.definition.paused) {
        return "paused";
    }
    if (model.progress.failures > 0 || !model.definition.stored_query) {
        return "failing";
    }
    if (model.ledger.built.empty() && model.ledger.query_versions.empty()) {
        return "empty";
    }
    return standing.arrears().empty() && standing.waiting().empty() ? "current" : "behind";
}

// The intervals that a reader is waiting with on account of the given ones of an upstream model.
RangeSet waiting_for(const Standing& reader, const catalog::Input& input, const Standing& upstream,
                     const RangeSet& intervals) {
    const Link link(reader.model.frame, reader.model.zone(), input);
    if (link.follows(upstream.model)) {
        return reader.waiting() & link.touched_by(upstream.model, intervals);
    }
    return ((intervals & upstream.arrears()) - upstream.early).empty() ? RangeSet()
                                                                       : reader.waiting();
}

// The models downstream that wait, directly or through others, for what this one owes.
std::vector<Oid> held_up_by(Survey& survey, Oid relid) {
    std::map<Oid, RangeSet> stuck{{relid, survey.of(relid).arrears()}};
    std::vector<Oid> held;
    for (std::vector<Oid> pending{relid}; !pending.empty();) {
        const Oid upstream = pending.back();
        pending.pop_back();
        for (const catalog::Input& input : catalog::readers_of(upstream)) {
            const Standing* reader = survey.find(input.model);
            if (reader == nullptr) {
                continue;
            }
            RangeSet& known = stuck[input.model];
            const RangeSet more =
                waiting_for(*reader, input, survey.of(upstream), stuck[upstream]) - known;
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

Instant upper_of(const Standing& standing) {
    const Model& model = standing.model;
    const IntervalNo first = model.frame ? model.frame->grid.floor(standing.since) : 0;
    if (!model.frame || !model.ledger.built.contains(first)) {
        return core::kDistantFuture;
    }
    return model.frame->grid.boundary(core::end_of_stretch(first, model.ledger.built));
}

Standing read_standing(Oid relid) {
    return survey_now().assess(read_model(relid));
}

} // namespace

std::vector<Oid> visible_models() {
    std::vector<Oid> models;
    for (const auto& row : catalog::load<catalog::Progress>({.sight = Sight::statement})) {
        if (may_see(row.model)) {
            models.push_back(row.model);
        }
    }
    return models;
}

Survey survey_now() {
    return {pg::transaction_start(), Sight::statement, pg::open_transactions(), IfLocked::peek};
}

Status status_of(Survey& survey, Oid relid) {
    const Standing& standing = survey.of(relid);
    const Model& model = standing.model;
    Status status{.state = state_of(standing),
                  .blocked_by = standing.waits_for,
                  .since = standing.since,
                  .upper = upper_of(standing),
                  .owed = standing.arrears().size(),
                  .last_error = model.progress.last_error,
                  .timeline = core::draw_timeline(states_of(standing), kStatusWidth)};
    if (!model.definition.paused) {
        const core::Schedule schedule =
            catalog::load_schedule(relid, model.zone(), Sight::statement);
        status.next_refresh = schedule.next(survey.until());
        status.retry_at = schedule.is_spent() ? std::nullopt : model.progress.retry_at;
    }
    if (!model.definition.stored_query) {
        status.last_error =
            fmt("the query of model \"{}\" has been dropped, with something that it read",
                model.name());
    }
    if (status.owed > 0) {
        status.holds_up = held_up_by(survey, relid);
    }
    return status;
}

catalog::Frontier frontier_of(Survey& survey, const catalog::Input& input) {
    const Standing* upstream = survey.find(input.input);
    return upstream == nullptr ? survey.source_frontier(input)
                               : catalog::Frontier{input.input, upstream->since,
                                                   upstream->model.frame ? upper_of(*upstream)
                                                                         : upstream->watermark};
}

void list_intervals(const Standing& standing, pg::FunctionRef<void(const IntervalStatus&)> visit) {
    const core::Ledger& ledger = standing.model.ledger;
    const auto states = states_of(standing);
    for (const auto& [range, state] : states.entries()) {
        if (state == core::IntervalState::unavailable) {
            continue;
        }
        const std::int64_t step = range.size() > pg::settings::max_intervals ? range.size() : 1;
        for (IntervalNo n = range.first; n < range.end; n += step) {
            visit({{n, n + step},
                   state,
                   state == core::IntervalState::built ? std::nullopt : standing.debt.at(n),
                   ledger.query_versions.at(n),
                   ledger.failures.at(n)});
        }
    }
}

std::vector<Gap> gaps(Oid relid) {
    const Standing standing = read_standing(relid);
    const Model& model = standing.model;
    std::vector<Gap> found;
    if (!model.frame) {
        return found;
    }
    const core::Grid& grid = model.frame->grid;
    const RangeSet unbuilt =
        RangeSet({grid.floor(standing.since), model.ledger.built.hull().end}) - model.ledger.built;
    core::RangeMap<bool> is_unavailable;
    is_unavailable.set(unbuilt, false);
    is_unavailable.set(unbuilt & standing.uncovered, true);
    for (const auto& [range, unavailable] : is_unavailable.entries()) {
        found.push_back({grid.period(range), unavailable ? "unavailable" : "missing"});
    }
    return found;
}

void assert_covered(Oid relid, core::Period period) {
    const Standing standing = read_standing(relid);
    const Model& model = standing.model;
    const auto refuse = [&](core::Period lacking, const std::string& detail, const char* hint) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("model \"{}\" does not cover {}", model.name(),
                                  pg::describe(lacking, model.zone())),
                   .detail = detail,
                   .hint = hint});
    };
    const Range wanted = model.frame ? intervals_in(model, period.from, period.to) : kWhole;
    if (period.from < standing.since) {
        refuse({period.from, std::min(period.to, standing.since)},
               fmt("It is complete only since {}.", pg::describe(standing.since, model.zone())),
               "Ask for a later range, or read a model that goes back further.");
    }
    if (const RangeSet unbuilt = RangeSet(wanted) - model.ledger.built; !unbuilt.empty()) {
        refuse(model.period(unbuilt.ranges().front()).value_or(period), "That has not been built.",
               "strata.status and strata.gaps() show how far it has come.");
    }

    // For the statement that now reads what it has been promised.
    pg::learn_partitions(relid);
}

} // namespace strata::engine
