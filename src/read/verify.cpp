#include "read/verify.h"

#include "model/access.h"
#include "model/distribution.h"
#include "pg/diff.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "plan/limits.h"
#include "query/insert_select.h"
#include "query/range_query.h"
#include "query/stored_query.h"
#include "refresh/deltas.h"
#include "refresh/refresh.h"

namespace strata {
namespace {

// These run the query as the owner, which is what a refresh does.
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

void compare(const Model& model, Range range, std::vector<Discrepancy>& found) {
    const Kind& kind = Kind::of(model.definition);
    Slices slices(model.time_axis, range);
    const pg::Spool expected(model.columns().row());
    expected.fill([&](pg::RowSink sink) { kind.expected_rows(model, range, sink); });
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

// Adds the plans of the queries that a build would run on changed rows and for keys, each under a
// heading. Returns the owed intervals for which it would run the model's query as it is.
RangeSet explain_patches(const ModelState& state, std::vector<std::string>& lines) {
    const BuildPlan plan = plan_build(state.model, state.outlook, state.ready());
    const auto add = [&](const std::string& heading, const std::vector<std::string>& more) {
        lines.push_back(heading);
        for (const std::string& line : more) {
            lines.push_back("  " + line);
        }
    };
    RangeSet whole = (plan.owed - plan.patchable) | plan.keys.whole | plan.keys.all_keys;
    whole |= plan.deltas - explain_deltas(plan, add);
    if (const std::vector<KeyedIntervals>& calls = plan.keys.calls; !calls.empty()) {
        for (const Restricted& each : queries_for_keys(
                 plan, calls[0].keys, plan.query->batches_of(calls[0].intervals).front())) {
            add(calls.size() == 1 ? "By key:" : fmt("By key, the first of {} calls:", calls.size()),
                pg::explain(each.query, each.statement));
        }
    }
    return whole;
}

} // namespace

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

std::vector<std::string> explain(Oid relid, std::optional<Instant> from,
                                 std::optional<Instant> to) {
    const ModelState state = open_to_run(relid);
    const Model& model = state.model;

    Range range = intervals_in(model, from, to);
    if (!from && !to) {
        range = core::only(std::max(state.outlook.ended().end - 1, model.lifetime().first));
    } else if (range.first == core::kBeforeAll) {
        range.first = std::min(model.lifetime().first, range.end - 1);
    } else if (range.end == core::kAfterAll) {
        range.end = std::max(state.outlook.ended().end, range.first + 1);
    }

    std::vector<std::string> lines;
    as_owner(model.definition, [&] {
        check_stored_query(model);
        pg::with_scratch([&] {
            const RangeSet whole = from || to ? RangeSet(range) : explain_patches(state, lines);
            if (!lines.empty() && whole.empty()) {
                return;
            }
            if (!lines.empty()) {
                lines.emplace_back("Whole:");
            }
            const std::string indent = lines.empty() ? "" : "  ";
            range = whole.empty() ? range : whole.ranges().front();
            for (const std::string& line : is_distributed(model)
                                               ? pg::explain(insert_statement(model, range))
                                               : Kind::of(model.definition).explain(model, range)) {
                lines.push_back(indent + line);
            }
        });
    });
    return lines;
}

} // namespace strata
