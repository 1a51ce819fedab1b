#include "kinds/time_range/purge_guard.h"

#include "pg/relation.h"

namespace strata {

void guard_against_purge(Build& build, const RangeSet& computed, const RangeSet& uncovered) {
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
    const std::optional<IntervalNo> oldest = oldest_occupied(model, uncovered | let_go, emptied);
    if (!oldest) {
        return;
    }

    const core::Period purged = model.time_axis->grid.period(
        {*oldest, (RangeSet({*oldest, core::kAfterAll}) - emptied).hull().first});
    const std::string from = pg::literal(pg::describe(purged.from, model.zone()));
    const std::string to = pg::literal(pg::describe(purged.to, model.zone()));
    build.result.held_back = core::kAllIntervals;
    pg::raise(
        {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .message = fmt("a rebuild would empty the oldest interval of model \"{}\"", model.name()),
         .detail =
             fmt("The query now gives no rows for {}, which looks like a purge of its source.",
                 pg::describe(purged, model.zone())),
         .hint = fmt("To keep that history, say from when the source is complete: "
                     "strata.set_frontier(source, since => ...). To let it go: "
                     "strata.restate({}, {}, {}, discard => true).",
                     pg::regclass_literal(model.id()), from, to)});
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
