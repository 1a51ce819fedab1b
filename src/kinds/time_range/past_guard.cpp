#include "kinds/time_range/past_guard.h"

#include "kinds/time_range/losses.h"
#include "kinds/time_range/partition_guard.h"
#include "pg/relation.h"
#include "plan/whole_past.h"

namespace strata {
namespace {

// A model that was last built by 0.1.0, or with another query, has no record of the input. Its own
// oldest row shows that the input once went back that far.
core::Past presumed_past(const Model& model) {
    const std::optional<IntervalNo> oldest = oldest_occupied(model, {}, core::kAllIntervals);
    const Instant end =
        oldest ? model.time_axis->grid.boundary(*oldest + 1) - 1 : core::kDistantFuture;
    return {.since = end, .oldest_row = core::kDistantPast};
}

Instant oldest_row_of(const Model& model, const analysis::TimeSource& source) {
    const std::optional<core::TimeKey> key = oldest_key(source.relid, source.column);
    return key ? core::instant_of(*key,
                                  *pg::time_type_of(pg::column_type(source.relid, source.column)),
                                  model.zone())
               : core::kDistantPast;
}

// Whether the loss of the input's oldest rows is taken for a purge even if nobody declared one. It
// is not for a lookup table beside the facts, or for a model that has a purge guard of its own.
bool is_watched_for_purges(const Model& model, const analysis::TimeSource& source) {
    const auto upstream = catalog::find_definition(source.relid);
    const bool has_facts_elsewhere =
        !source.gives_time && std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
            return input.time_column.has_value();
        });
    return !has_facts_elsewhere && !(upstream && traits_of(*upstream).has_intervals);
}

bool has_lost_rows(const Model& model, const analysis::TimeSource& source, const core::Past& then,
                   const core::Past& now) {
    if (then.is_cut_by(now.since)) {
        return true;
    }
    if (!is_watched_for_purges(model, source) || has_seen_no_removal(model, source.relid)) {
        return false;
    }
    if (then.oldest_row == core::kDistantPast) {
        return has_lost_a_lowest_partition(model, source.relid);
    }
    const core::Grid& grid = model.time_axis->grid;
    return grid.floor(now.oldest_row) > grid.floor(then.oldest_row);
}

} // namespace

void guard_whole_past(Build& build) {
    Model& model = build.model;
    Assessor assessor = build.assessor.afresh();
    std::map<std::string, core::Past> pasts;
    for (const analysis::TimeSource& source : whole_past_inputs(model)) {
        const catalog::Input& input =
            *std::ranges::find(model.inputs, source.relid, &catalog::Input::input);
        const core::Past now{frontier_of(assessor, input).since, oldest_row_of(model, source)};
        const std::optional<core::Past> then = recorded_past(model, input);
        if (!model.ledger.may_lose_past && !model.ledger.built.empty() &&
            has_lost_rows(model, source, then ? *then : presumed_past(model), now)) {
            build.result.held_back = core::kAllIntervals;
            pg::raise(lost_past(model, source.relid));
        }
        pasts[pg::sql_name(source.relid)] = now;
    }
    model.ledger.pasts = std::move(pasts);
}

void guard_hidden_margins(Build& build) {
    const Model& model = build.model;
    const core::Grid& grid = model.time_axis->grid;
    for (const catalog::Input& input : model.inputs) {
        // A model that has built nothing from before the input's `since` has nothing to lose.
        const auto upstream = catalog::find_progress(input.input);
        if (!upstream || !core::is_finite(upstream->since) ||
            grid.ceil(upstream->since) <= model.ledger.built.hull().first) {
            continue;
        }
        const core::Span hidden = hidden_margin(model, input);
        const core::Span margin = input.before + hidden;
        const Range cut{core::kBeforeAll,
                        core::Reach(grid, {margin, {}}).first_covered(upstream->since)};
        if (const RangeSet held = rewritten_by(build) & cut; !hidden.is_zero() && !held.empty()) {
            build.result.held_back = held;
            pg::raise(
                {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                 .message = fmt(
                     "a rebuild would change the history of model \"{}\" after \"{}\" lost its oldest rows",
                     model.name(), pg::name_of(input.input)),
                 .detail =
                     fmt("The query of that model reads {} before each row.", pg::describe(hidden)),
                 .hint = fmt("Declare that margin: strata.set_input({}, {}, before => {}).",
                             pg::regclass_literal(model.id()), pg::regclass_literal(input.input),
                             pg::literal(pg::describe(margin)))});
        }
    }
}

} // namespace strata
