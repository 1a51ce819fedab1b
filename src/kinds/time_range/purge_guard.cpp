#include "kinds/time_range/purge_guard.h"

#include "kinds/time_range/past_guard.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "query/range_query.h"

namespace strata {
namespace {

bool inputs_have_rows(const Model& model, Range intervals);

bool has_rows_for(const Model& model, const catalog::Input& input, Range intervals) {
    const InputMapping mapping(model.time_axis, model.zone(), input);
    const core::Period period = model.time_axis->grid.period(intervals);
    const std::optional<core::TimeKey> oldest =
        oldest_key(input.input, mapping.column(), input.unit);
    if (oldest && mapping.instant(*oldest) < period.to) {
        return true;
    }

    // An upstream model may have lost its own rows there by a correction.
    const std::optional<Model> upstream = find_model(input.input, SnapshotMode::latest);
    bool found = false;
    if (upstream && mapping.follows(*upstream) && upstream->progress.since <= period.from) {
        as_owner(upstream->definition, [&] {
            found = inputs_have_rows(*upstream, upstream->time_axis->grid.covering(period));
        });
    }
    return found;
}

// Whether each input that is read by time is tracked, and still goes back as far as the intervals.
bool inputs_have_rows(const Model& model, Range intervals) {
    std::vector<catalog::Input> timed = model.inputs;
    std::erase_if(timed, [](const catalog::Input& input) { return !input.time_column; });
    return !timed.empty() && std::ranges::all_of(timed, [&](const catalog::Input& input) {
        return input.tracked && has_rows_for(model, input, intervals);
    });
}

// Whether the oldest interval has become empty by a change to rows, and not by their removal.
bool is_correction(const Model& model, IntervalNo oldest) {
    return is_corrected(model, core::only(oldest)) || inputs_have_rows(model, core::only(oldest));
}

// The built intervals that a purge may have reached: from the oldest that it emptied up to the
// first that still has rows, which may have lost some.
Range reach_of_purge(const Model& model, Range emptied) {
    const TimeAxis& time_axis = *model.time_axis;
    const RangeQuery query(model);
    const IntervalNo end = model.ledger.built.hull().end;
    core::TimeKey first = core::kDistantFuture;
    for (Range probe = core::only(emptied.end); probe.first < end;
         probe = {probe.end, probe.end + 2 * probe.size()}) {
        query.run(core::overlap(probe, {core::kBeforeAll, end}), SnapshotMode::latest,
                  [&](TupleTableSlot* row) {
                      first = std::min(first, pg::time_key(row->tts_values[time_axis.column - 1],
                                                           time_axis.type));
                      return true;
                  });
        if (first != core::kDistantFuture) {
            return {emptied.first,
                    time_axis.grid.floor(core::instant_of(first, time_axis.type, model.zone())) +
                        1};
        }
    }
    return {emptied.first, end};
}

// Whether the interval is rebuilt for a reason that an undeclared purge could be behind.
bool may_follow_purge(const Build& build, IntervalNo interval) {
    const core::Ledger& ledger = build.model.ledger;
    const auto has_removed = [&](const auto& cause) {
        return cause.first.may_remove_rows() && cause.second.contains(interval);
    };
    Assessor assessor = build.assessor.afresh();
    const auto has_frontier = [&](const catalog::Input& input) {
        return core::is_finite(frontier_of(assessor, input).since);
    };
    return std::ranges::any_of(ledger.causes, has_removed) ||
           (ledger.restated.contains(interval) &&
            std::ranges::none_of(build.model.inputs, has_frontier));
}

// The oldest interval that held a row, apart from the ignored ones, if it is one that was
// rewritten.
std::optional<IntervalNo> oldest_before_rewrite(const Model& model, const RangeSet& rewritten,
                                                const RangeSet& held, const RangeSet& ignored) {
    if ((held - ignored).empty()) {
        return std::nullopt;
    }
    const IntervalNo first = (held - ignored).hull().first;
    const RangeSet passed_over = ignored | rewritten | Range{first, core::kAfterAll};
    return oldest_occupied(model, passed_over, core::kAllIntervals) ? std::nullopt
                                                                    : std::optional(first);
}

std::string hint_after_purge(const Model& model, core::Period purged) {
    return fmt("To keep that history, say from when the source is complete: "
               "strata.set_frontier(source, since => ...). To let it go: "
               "strata.restate({}, {}, {}, discard => true).",
               pg::regclass_literal(model.id()),
               pg::literal(pg::describe(purged.from, model.zone())),
               pg::literal(pg::describe(purged.to, model.zone())));
}

} // namespace

void guard_against_purge(Build& build, const RangeSet& computed, const RangeSet& uncovered,
                         const std::optional<RangeSet>& held) {
    const Model& model = build.model;
    RangeSet emptied;
    for (const Slice& slice : build.publisher.slices().in(computed.hull())) {
        if (slice.fresh == 0 && model.ledger.built.contains(slice.number)) {
            emptied.add(core::only(slice.number));
        }
    }

    // An interval marked discardable does not count as the oldest one, so the check moves on to the
    // next. That holds even if another batch is to rebuild it.
    const RangeSet let_go = model.ledger.discardable - (computed - emptied);
    if ((emptied - let_go).empty()) {
        return;
    }
    const std::optional<IntervalNo> oldest =
        held ? oldest_before_rewrite(model, computed, *held, uncovered | let_go)
             : oldest_occupied(model, uncovered | let_go, emptied);
    if (!oldest || !emptied.contains(*oldest) || is_correction(model, *oldest)) {
        return;
    }

    // A frontier is no remedy for a model that needs the whole past.
    guard_whole_past(build);

    const Range stretch{*oldest, (RangeSet({*oldest, core::kAfterAll}) - emptied).hull().first};
    const core::Period purged = model.time_axis->grid.period(stretch);
    // Set twice, so that no later interval is rebuilt if the query fails in between.
    build.result.held_back = model.ledger.built;
    build.result.held_back = reach_of_purge(model, stretch);
    pg::raise(
        {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .message = fmt("a rebuild would empty the oldest interval of model \"{}\"", model.name()),
         .detail =
             fmt("The query now gives no rows for {}, which looks like a purge of its source.",
                 pg::describe(purged, model.zone())),
         .hint = hint_after_purge(model, purged)});
}

void guard_carried_rows(Build& build) {
    const Model& model = build.model;
    const core::Ledger& ledger = model.ledger;
    const std::vector<Slice> slices = build.publisher.outcomes();
    const auto changed = std::ranges::find_if(slices, [&](const Slice& slice) {
        return slice.changed() && !ledger.discardable.contains(slice.number);
    });
    if (changed == slices.end()) {
        return;
    }
    const Range interval = core::only(changed->number);
    std::vector<catalog::Input> timed = model.inputs;
    std::erase_if(timed, [](const catalog::Input& input) { return !input.time_column; });
    if (timed.empty() || !ledger.built.contains(interval.first) ||
        !ledger.built.contains(interval.first - 1) || !may_follow_purge(build, interval.first) ||
        std::ranges::any_of(timed, [&](const catalog::Input& input) {
            return has_rows_for(model, input, interval);
        })) {
        return;
    }
    const core::Period purged = model.time_axis->grid.period(interval);
    build.result.held_back = interval;
    pg::raise(
        {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .message =
             fmt("a rebuild would change what model \"{}\" has carried forward", model.name()),
         .detail = fmt("Its inputs now have no rows for {} or earlier, which looks like a purge.",
                       pg::describe(purged, model.zone())),
         .hint = hint_after_purge(
             model, {purged.from, model.time_axis->grid.boundary(ledger.built.hull().end)})});
}

std::optional<IntervalNo> interval_to_check_first(const ModelState& state) {
    const Model& model = state.model;
    const RangeSet ready = state.ready();
    const RangeSet rebuilt = (ready & model.ledger.built) - model.ledger.discardable;
    if (!model.time_axis || ready.size() < 2 || rebuilt.empty()) {
        return std::nullopt;
    }
    return oldest_occupied(model, state.uncovered | model.ledger.discardable, rebuilt);
}

} // namespace strata
