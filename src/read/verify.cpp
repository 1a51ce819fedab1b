#include "read/verify.h"

#include "model/access.h"
#include "pg/diff.h"
#include "pg/fixed_clock.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "plan/limits.h"
#include "query/descriptions.h"
#include "query/range_query.h"
#include "query/stored_query.h"
#include "read/ties.h"
#include "refresh/refresh.h"

namespace strata {
namespace {

void compare_with(const Model& model, Range range, pg::Spool expected,
                  std::vector<Discrepancy>& found) {
    Slices slices(model.time_axis, range);

    pg::diff(
        expected,
        [&](pg::RowSink sink) { read_stored(model, range, SnapshotMode::statement, sink); },
        model.columns().addressed_row(),
        [&](TupleTableSlot* row) {
            slices.of(row).removed += model.traits().accumulates ? 0 : 1;
            return true;
        },
        [&](TupleTableSlot* row) {
            slices.of(row).added += 1;
            return true;
        });
    for (const Slice& slice : slices.all()) {
        if (slice.changed()) {
            found.push_back({model.period(core::only(slice.number)), slice.added, slice.removed});
        }
    }
}

void compare(const Model& model, Range range, std::vector<Discrepancy>& found) {
    const pg::Spool expected(model.columns().row());
    expected.fill(
        [&](pg::RowSink sink) { Kind::of(model.definition).expected_rows(model, range, sink); });
    compare_with(model, range, expected, found);
    if (found.empty() || !model.traits().mirrors_inputs) {
        return;
    }
    const pg::Spool stored(model.columns().row());
    stored.fill(
        [&](pg::RowSink sink) { read_stored(model, range, SnapshotMode::statement, sink); });
    pg::with_clock(model.ledger.clock, [&] {
        if (const std::optional<pg::Spool> nearest = nearest_result(
                load_query(*model.definition.stored_query),
                {.text = model.definition.query, .snapshot = SnapshotMode::unless_reloaded},
                stored)) {
            found.clear();
            compare_with(model, range, *nearest, found);
        }
    });
}

std::vector<Discrepancy> find_discrepancies(Oid relid, std::optional<Instant> from,
                                            std::optional<Instant> to) {
    const ModelState state = open_to_run(relid);
    const Model& model = state.model;
    if (state.cut_off) {
        pg::raise(*state.cut_off);
    }
    const RangeSet intervals =
        (model.ledger.built & intervals_in(model, from, to)) - state.uncovered;
    check_interval_count(model, intervals);

    std::vector<Discrepancy> found;
    as_owner(model.definition, [&] {
        check_stored_query(model);
        discard_folded_calls(model.definition);
        for (const Range range : intervals.ranges()) {
            pg::with_context("verifying " + model.describe(range),
                             [&] { pg::with_scratch([&] { compare(model, range, found); }); });
        }
    });
    return found;
}

void lock_verified_sources(const Model& model, std::optional<Instant> from,
                           std::optional<Instant> to) {
    const RangeSet intervals = model.ledger.built & intervals_in(model, from, to);
    if (intervals.empty()) {
        return;
    }
    as_owner(model.definition, [&] {
        check_stored_query(model);
        pg::lock_what_is_read(model.time_axis ? RangeQuery(model).bound(intervals.hull())
                                              : load_query(*model.definition.stored_query),
                              {.snapshot = SnapshotMode::statement});
    });
}

} // namespace

ModelState open_to_run(Oid relid) {
    if (!may_refresh(load_model(relid, SnapshotMode::statement).id())) {
        pg::raise(
            {.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
             .message = fmt("permission denied to run the query of model {}", pg::name_of(relid)),
             .hint = "That takes the right to refresh it. Ask its owner to GRANT UPDATE on it."});
    }
    pg::lock_relation(relid, AccessShareLock);
    return Assessor(pg::transaction_start(), SnapshotMode::statement, pg::open_transactions())
        .of(relid);
}

// TRUNCATE empties a table for older snapshots too. So under READ COMMITTED the comparison has a
// snapshot of its own, which is taken once the sources are locked.
std::vector<Discrepancy> verify(Oid relid, std::optional<Instant> from, std::optional<Instant> to) {
    if (IsolationUsesXactSnapshot()) {
        return find_discrepancies(relid, from, to);
    }
    lock_verified_sources(open_to_run(relid).model, from, to);
    std::vector<Discrepancy> found;
    pg::with_snapshot(SnapshotMode::latest, [&] { found = find_discrepancies(relid, from, to); });
    return found;
}

} // namespace strata
