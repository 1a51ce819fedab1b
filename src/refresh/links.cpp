#include "refresh/links.h"

#include "core/chain.h"
#include "pg/diff.h"
#include "query/chain.h"

namespace strata {
namespace {

bool differs_from_stored(const Model& model, IntervalNo interval, pg::Spool rows) {
    if (!model.ledger.built.contains(interval)) {
        return true;
    }
    bool differs = false;
    const auto note = [&](TupleTableSlot*) { return !(differs = true); };
    pg::with_scratch([&] {
        pg::diff(
            rows,
            [&](pg::RowSink sink) {
                read_stored(model, core::only(interval), SnapshotMode::latest, sink);
            },
            model.columns().addressed_row(), note, note);
    });
    return differs;
}

} // namespace

RangeSet owed_links(const ModelState& state, const RangeSet& wanted) {
    const RangeSet chosen = state.ready() & wanted;
    return chosen - core::beyond_first_gap(state.model.ledger, state.outlook.lifetime,
                                           state.uncovered, chosen);
}

Computed compute_links(const ModelState& state, const RangeSet& wanted, BuildResult& result) {
    const Model& model = state.model;
    const RangeSet may_follow = (state.within_reach() & wanted) - state.early - state.blocked;
    const RangeQuery query(model);
    Chain chain(model, query, SnapshotMode::unless_reloaded);
    Computed computed{.links = pg::Spool(model.columns().row())};
    const Instant started_at = pg::clock_now();
    for (RangeSet pending = owed_links(state, wanted); !pending.empty();) {
        const IntervalNo n = pending.hull().first;
        pending -= core::only(n);
        computed.scope.whole.add(core::only(n));
        result.held_back = core::only(n);
        pg::with_context("refreshing " + model.describe(core::only(n)), [&] {
            const pg::Spool rows = chain.compute(n, [](Query*) {});
            computed.links->fill(rows);
            if (model.ledger.built.contains(n + 1) && !pending.contains(n + 1) &&
                differs_from_stored(model, n, rows)) {
                (may_follow.contains(n + 1) ? pending : computed.outdated).add(core::only(n + 1));
            }
        });
    }
    result.held_back = {};
    computed.query_micros = pg::clock_now() - started_at;
    return computed;
}

} // namespace strata
