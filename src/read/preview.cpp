#include "read/preview.h"

#include "kinds/kind.h"
#include "model/access.h"
#include "pg/diff.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "plan/limits.h"
#include "query/parse.h"
#include "query/previous_rows.h"
#include "storage/partitions.h"

namespace strata {
namespace {

pg::Spool as_jsonb(pg::Spool rows) {
    TupleDesc shape = pg::call([] {
        TupleDesc one = CreateTemplateTupleDesc(1);
        TupleDescInitEntry(one, 1, "data", JSONBOID, -1, 0);
        return one;
    });
    const pg::Spool converted(shape);
    converted.fill([&](pg::RowSink sink) {
        pg::stream({.text = "SELECT to_jsonb(r.*) FROM (SELECT * FROM previewed) r",
                    .tables = {{"previewed", rows}}},
                   sink);
    });
    rows.release();
    return converted;
}

// The model's grid, on the column of the new query that has the name of its time column.
TimeAxis axis_in(const Model& model, const catalog::Definition& trial, TupleDesc columns) {
    TimeAxis time_axis = *model.time_axis;
    time_axis.column = static_cast<AttrNumber>(*trial.time_column);
    time_axis.type = *pg::time_type_of(TupleDescAttr(columns, time_axis.column - 1)->atttypid);
    return time_axis;
}

void run_for(const Description& query, const TimeAxis& time_axis, const RangeSet& intervals,
             pg::RowSink sink) {
    const bool is_batchable = bounds::is_batchable(query, time_axis);
    for (const Range range : intervals.ranges()) {
        const std::int64_t step = is_batchable ? range.size() : 1;
        for (IntervalNo first = range.first; first < range.end; first += step) {
            pg::with_scratch([&] {
                const Range call{first, first + step};
                const bounds::BoundQuery bound = bounds::bind_ranges(query, time_axis, call);
                const bool is_plain = bound.has_stray_rows && !query.has_parameters();
                pg::stream(is_plain ? bounds::filter_output(query, time_axis, call) : bound.query,
                           {.snapshot = SnapshotMode::unless_reloaded, .parallel = true}, sink);
            });
        }
    }
}

// A stretch begins from the stored rows of the interval before it, and goes on from its own.
void run_chained(const Model& model, const Description& query, const TimeAxis& time_axis,
                 Range stretch, TupleDesc columns, pg::RowSink sink) {
    const bool has_predecessor = model.ledger.built.contains(stretch.first - 1);
    pg::Spool previous(has_predecessor ? model.columns().row() : columns);
    if (has_predecessor) {
        previous.fill([&](pg::RowSink keep) {
            read_stored(model, core::only(stretch.first - 1), SnapshotMode::statement, keep);
        });
    }
    for (IntervalNo n = stretch.first; n < stretch.end; ++n) {
        const pg::Spool rows(columns);
        pg::with_scratch([&] {
            Query* call = bounds::bind_ranges(query, time_axis, core::only(n)).query;
            substitute_trial_rows(model, call, previous);
            rows.fill([&](pg::RowSink keep) {
                pg::stream(call,
                           {.tables = {{kPreviousRows, previous}},
                            .snapshot = SnapshotMode::unless_reloaded},
                           keep);
            });
            rows(sink);
        });
        std::exchange(previous, rows).release();
    }
    previous.release();
}

} // namespace

void preview(Oid relid, const std::string& query, std::optional<Instant> from,
             std::optional<Instant> to, pg::RowSink removed, pg::RowSink added) {
    pg::require_owner(load_model(relid, SnapshotMode::statement).id());
    pg::lock_relation(relid, AccessShareLock);
    const ModelState state =
        Assessor(pg::transaction_start(), SnapshotMode::statement, {}).of(relid);
    const Model& model = state.model;
    if (model.traits().accumulates) {
        pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
                   .message = fmt("cannot preview a query for cursor model \"{}\"", model.name()),
                   .detail = "A new query applies to the rows that are yet to come.",
                   .hint = "Compare the query with the model by EXCEPT ALL."});
    }
    const Range asked = intervals_in(model, from, to);
    const RangeSet intervals =
        model.time_axis ? (model.ledger.built & asked) - state.uncovered : RangeSet(kWhole);
    check_interval_count(model, intervals);

    catalog::Definition trial = model.definition;
    trial.query = query;
    trial.search_path = pg::effective_search_path();
    ColumnNames names;
    if (model.time_axis) {
        names.time_column = model.columns().name(model.time_axis->column);
    }
    Query* parsed = nullptr;
    as_definer(trial, [&] { parsed = Kind::of(trial).parse(trial, names); });
    TupleDesc columns = output_columns(parsed);

    const auto compare = [&] {
        const Description tree(pg::rewrite(parsed));
        const pg::Spool fresh(columns);
        fresh.fill([&](pg::RowSink sink) {
            if (!model.time_axis) {
                pg::stream(tree.copy_of_query(),
                           {.snapshot = SnapshotMode::unless_reloaded, .parallel = true}, sink);
            } else if (tree.dependencies().previous_rows.empty() || !tree.has_parameters()) {
                run_for(tree, axis_in(model, trial, columns), intervals, sink);
            } else {
                for (const Range stretch : intervals.ranges()) {
                    run_chained(model, tree, axis_in(model, trial, columns), stretch, columns,
                                sink);
                }
            }
        });
        const pg::Spool stored(model.columns().row());
        stored.fill([&](pg::RowSink sink) {
            read_stored(model, intervals, SnapshotMode::statement, sink);
        });
        const pg::Spool old_rows = as_jsonb(stored);
        pg::diff(as_jsonb(fresh), old_rows, old_rows.columns(), removed, added);
    };
    as_owner(trial, [&] { pg::with_scratch(compare); });
}

} // namespace strata
