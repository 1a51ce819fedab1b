#include "define/adopted_rows.h"

#include <memory>

#include "define/belongings.h"
#include "define/carried_rows.h"
#include "kinds/kind.h"
#include "kinds/time_range/shrinkage.h"
#include "model/input_mapping.h"
#include "pg/diff.h"
#include "pg/relation.h"
#include "plan/source_frontier.h"
#include "query/descriptions.h"
#include "query/stored_query.h"
#include "storage/partitions.h"

extern "C" {
#include <optimizer/optimizer.h>
}

namespace strata {
namespace {

// From the interval of the oldest row to that of the newest.
Range intervals_held(const Model& model, Oid old, pg::Spool rows) {
    core::Period times{core::kDistantFuture, core::kDistantPast};
    rows([&](TupleTableSlot* row) {
        const Instant time = time_of_row(model, row);
        times = {std::min(times.from, time), std::max(times.to, time)};
        return true;
    });
    if (!core::is_finite(times.from) || !core::is_finite(times.to)) {
        pg::raise({.code = ERRCODE_CHECK_VIOLATION,
                   .message = fmt("\"{}\" has a row whose \"{}\" is NULL or infinite",
                                  pg::name_of(old), model.columns().name(model.time_axis->column)),
                   .detail = "Such a row lies in no interval.",
                   .hint = "Leave out time_column and grain to keep it in a full model."});
    }
    return {model.time_axis->grid.floor(times.from), model.time_axis->grid.floor(times.to) + 1};
}

void start_at(Model& model, Instant start) {
    model.definition.start = start;
    Kind::of(model.definition).check_options(model.definition, model.columns().row());
    model.time_axis = time_axis_of(model.definition);
}

// Nobody has chosen a start, so the model takes in any older row, now or later.
void start_at_source(Model& model) {
    model.ledger.has_open_start = true;
    const core::Grid& grid = model.time_axis->grid;
    const bool has_parameters = description_of(model.definition).has_parameters();
    const Range past{grid.floor(-10'957 * core::kDay), model.lifetime().first}; // from 1970
    const Instant oldest = find_source_start(model, has_parameters ? Range{} : past).oldest_of_all;
    if (core::is_finite(oldest) && oldest < *model.definition.start) {
        model.ledger.chain_starts = {};
        start_at(model, oldest);
    }
}

// A purge may have left a few rows behind. It is taken to have gone on for as long as half the
// intervals that have adopted rows have none in any input. Returns the first interval after that.
IntervalNo first_after_purge(const Model& model, pg::Spool rows) {
    std::map<IntervalNo, bool> is_read;
    rows([&](TupleTableSlot* row) {
        is_read[model.time_axis->grid.floor(time_of_row(model, row))] = false;
        return true;
    });
    std::optional<IntervalNo> counted_to;
    for (const catalog::Input& input : model.inputs) {
        InputMapping mapping(model.time_axis, model.zone(), input);
        Range last{};
        std::int64_t count = 0;
        const auto note = [&](core::TimeKey time) {
            const Range touched = mapping.touched_by(time);
            for (auto n = is_read.lower_bound(count++ == 0 ? touched.first
                                                           : std::max(touched.first, last.end));
                 n != is_read.end() && n->first < touched.end; ++n) {
                n->second = true;
            }
            last = touched;
            return true;
        };
        if (mapping.is_timed() && read_times(input, {}, core::kCensusRows, note)) {
            counted_to = std::min(counted_to.value_or(core::kAfterAll),
                                  count < core::kCensusRows ? core::kAfterAll : last.end);
        }
    }
    IntervalNo first = core::kBeforeAll;
    std::int64_t all = 0;
    std::int64_t bare = 0;
    for (auto n = is_read.begin(); n != is_read.end() && n->first < counted_to; ++n) {
        ++all;
        first = !n->second && ++bare > 1 && bare * 2 > all ? n->first + 1 : first;
    }
    return first;
}

// The newest interval may have been computed before it ended, so it is built again if it can be.
void count_as_built(Model& model, pg::Spool rows, Range held) {
    const IntervalNo open = model.lifetime().first;
    start_at(model, model.time_axis->grid.boundary(std::min(held.first, open)));
    model.definition.allow_partial = held.end > open;

    const Range ended = core::overlap(held, {core::kBeforeAll, open});
    core::Ledger& ledger = model.ledger;
    ledger.sealed =
        core::overlap(ended, {core::kBeforeAll, std::max(find_source_start(model, held).first_whole,
                                                         first_after_purge(model, rows))});
    ledger.built = ledger.sealed | core::overlap(ended, {core::kBeforeAll, held.end - 1});
    if (ledger.is_chained && !ledger.built.empty()) {
        ledger.chain_starts.add(core::only(held.first));
    }
    ledger.query_versions.set(ledger.built, model.definition.query_version);
}

// The rows that are left may be spread over every interval, or the purged table may have no time
// column. The adopted rows then show what has gone.
void seal_shrunk(Model& model, Range held) {
    core::Ledger& ledger = model.ledger;
    const IntervalNo open = model.time_axis->grid.floor(pg::transaction_start());
    const RangeSet ended = core::overlap(held, {core::kBeforeAll, open});
    const auto seal = [&](const RangeSet& among) {
        const auto oldest = oldest_occupied(model, RangeSet(core::kAllIntervals) - among, among);
        const Range reduced =
            oldest ? measure_shrinkage(model, among & Range{*oldest, open}).reduced : Range{};
        ledger.sealed.add(reduced.empty() ? reduced : Range{held.first, reduced.end});
    };
    pg::with_snapshot(SnapshotMode::latest, [&] {
        seal(ended);
        if (!ledger.sealed.empty()) {
            seal(ended - ledger.sealed);
        }
    });
    ledger.built |= ledger.sealed;
    ledger.query_versions.set(ledger.built, model.definition.query_version);
}

bool equals_query(const Model& model, Range intervals) {
    bool is_equal = true;
    const auto differ = [&](TupleTableSlot*) { return is_equal = false; };
    pg::with_snapshot(SnapshotMode::latest, [&] {
        const pg::Spool fresh(model.columns().row());
        fresh.fill([&](pg::RowSink sink) {
            Kind::of(model.definition).expected_rows(model, intervals, sink);
        });
        const auto stored = [&](pg::RowSink sink) {
            read_stored(model, intervals, SnapshotMode::statement, sink);
        };
        pg::diff(fresh, stored, fresh.columns(), differ, differ);
        fresh.release();
    });
    return is_equal;
}

// A source whose first row came at 09:00 has not lost that day's morning. It has lost nothing if
// the query still gives all the rows that would be sealed. After a purge, the oldest ones show it,
// perhaps by making the query fail.
void unseal_if_nothing_is_lost(Model& model) {
    const Range sealed = model.ledger.sealed.hull();
    const std::optional<pg::Report> error = pg::attempt([&] {
        if (!sealed.empty() && equals_query(model, core::only(sealed.first)) &&
            (sealed.size() == 1 || equals_query(model, {sealed.first + 1, sealed.end}))) {
            model.ledger.sealed = {};
        }
    });
    if (error) {
        raise_if_transient(*error);
    }
}

// If the rows were cut in another time zone, any interval shows it.
void warn_of_other_rows(const Model& model) {
    const RangeSet trusted = model.ledger.built - model.ledger.sealed;
    if (const Range newest = core::only(trusted.hull().end - 1);
        !trusted.empty() && !equals_query(model, newest)) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message =
                 fmt("the adopted rows of {} differ from its query's", model.describe(newest)),
             .detail = fmt("They may be stale, or have been computed in another time zone than {}.",
                           model.definition.time_zone),
             .hint =
                 "The next refresh replaces stale rows. For another zone, call strata.reshape() with time_zone."});
    }
}

// Days that begin at another hour than the query's would be counted twice as soon as one is
// rebuilt.
void require_rows_on_grid(const Model& model, pg::Spool rows, Range held) {
    const core::Grid& grid = model.time_axis->grid;
    std::array<std::int64_t, 2> counts{}; // of times within an interval, and at its start
    const auto count = [&](TupleTableSlot* row) {
        const Instant time = time_of_row(model, row);
        return ++counts.at(grid.boundary(grid.floor(time)) == time ? 1 : 0) > 0;
    };
    rows(count);
    if (model.time_axis->type != core::TimeType::instant || std::exchange(counts, {})[1] > 0) {
        return;
    }
    const std::optional<pg::Report> error = pg::attempt([&] {
        pg::with_snapshot(SnapshotMode::latest, [&] {
            Kind::of(model.definition)
                .expected_rows(model, core::overlap(held, {held.end - 3, held.end}), count);
        });
    });
    if (!error && counts[0] == 0 && counts[1] > 0) {
        pg::raise(
            {.code = ERRCODE_CHECK_VIOLATION,
             .message = fmt("the rows of \"{}\" were not computed in time zone {}", model.name(),
                            model.definition.time_zone),
             .detail = "The query gives times at which intervals begin, and no stored row has one.",
             .hint = "Pass time_zone, with the zone of the connection that computed them."});
    }
}

void warn_of_future_rows(const Model& model, Range held) {
    const core::Grid& grid = model.time_axis->grid;
    if (const Instant newest = grid.boundary(held.end - 1); newest > pg::transaction_start()) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("model \"{}\" has rows of intervals that have not begun, up to {}",
                            model.name(), pg::describe(newest, model.zone())),
             .detail = "They follow no change until their interval begins.",
             .hint =
                 "Read them through strata.create_live_view(), or use a full model for such a query."});
    }
}

// Which of the query's columns tell its groups apart. None, if it has no groups.
std::vector<bool> grouping_columns(const Model& model) {
    const Query* query = shape::entry_at(description_of(model.definition).query(), 1)->subquery;
    std::vector<bool> is_grouped(model.columns().count());
    for (int n = 0; n < model.columns().count(); ++n) {
        const Index reference = list_nth_node(TargetEntry, query->targetList, n)->ressortgroupref;
        is_grouped[n] = pg::call([&] {
            return get_sortgroupref_clause_noerr(reference, query->groupClause) != nullptr;
        });
    }
    return is_grouped;
}

// A full model holds only what its query gives, and the table may be all that is left of older
// source rows. A row whose group is still there is merely corrected.
void require_no_row_lost(const Model& model, Oid old, pg::Spool rows) {
    const std::vector<bool> is_grouped = grouping_columns(model);
    const auto nulls = std::make_unique<bool[]>(is_grouped.size());
    const auto groups_of = [&](pg::RowSource source) {
        const pg::Spool groups(rows.columns());
        source([&](TupleTableSlot* row) {
            for (std::size_t n = 0; n < is_grouped.size(); ++n) {
                nulls[n] = row->tts_isnull[n] || !is_grouped[n];
            }
            groups.put(row->tts_values, nulls.get());
            return true;
        });
        return groups;
    };
    std::int64_t lost = 0;
    pg::with_snapshot(SnapshotMode::latest, [&] {
        const pg::Spool given = groups_of([&](pg::RowSink sink) {
            Kind::of(model.definition).expected_rows(model, kWhole, sink);
        });
        pg::diff(
            given, groups_of(rows), rows.columns(), [&](TupleTableSlot*) { return ++lost > 0; },
            [](TupleTableSlot*) { return false; });
    });
    if (lost > 0) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("adopting \"{}\" would lose {} that the query does not give",
                            pg::name_of(old), counted(lost, "row")),
             .detail = "Without a time column, a model holds only what its query gives now.",
             .hint =
                 "To keep the rows whose source is gone, pass time_column and grain. To lose them, delete them first."});
    }
}

} // namespace

void adopt_rows(Model& model, Oid old) {
    const pg::Spool rows(model.columns().row());
    if (pg::class_row(old).relispopulated) {
        read_by_name(old, "true", {}, rows);
    }
    if (!model.time_axis) {
        if (pg::relation_kind(old) != RELKIND_MATVIEW && rows.rows() > 0) {
            require_no_row_lost(model, old, rows);
        }
        load_carried(model, rows);
    } else if (rows.rows() == 0) {
        start_at_source(model);
    } else {
        const Range held = intervals_held(model, old, rows);
        count_as_built(model, rows, held);
        require_rows_on_grid(model, rows, held);
        load_carried(model, rows);
        seal_shrunk(model, held);
        unseal_if_nothing_is_lost(model);
        warn_of_other_rows(model);
        warn_of_future_rows(model, held);
        model.ledger.note_change(model.ledger.built - model.ledger.sealed); // they may be stale
        if (model.ledger.sealed.empty()) {
            start_at_source(model);
        }
    }
}

} // namespace strata
