#include "storage/partitions.h"

#include "model/access.h"
#include "pg/class_rows.h"
#include "pg/create.h"
#include "pg/new_partitions.h"
#include "pg/partitioning.h"
#include "pg/relation.h"
#include "storage/write_guard.h"
#include "tracking/inheritance.h"

namespace strata {
namespace {

pg::Arg boundary_arg(const TimeAxis& time_axis, IntervalNo n) {
    return {pg::type_oid(time_axis.type),
            pg::time_datum(time_axis.grid.key(n, time_axis.type), time_axis.type)};
}

IntervalNo interval_at(const TimeAxis& time_axis, core::TimeKey key) {
    return time_axis.grid.floor(core::instant_of(key, time_axis.type, time_axis.grid.zone()));
}

// "p20260105", or "p20260105_0930" for a partition that begins within a day.
std::string suffix_for(const TimeAxis& time_axis, IntervalNo first) {
    const core::WallClock reading = time_axis.grid.key(first, core::TimeType::wall_clock);
    if (!core::is_finite(reading)) {
        return "p";
    }
    const char* pattern = reading % core::kDay == 0      ? R"("p"YYYYMMDD)"
                          : reading % core::kMinute == 0 ? R"("p"YYYYMMDD_HH24MI)"
                                                         : R"("p"YYYYMMDD_HH24MISS)";
    return pg::call([&] {
        return TextDatumGetCString(DirectFunctionCall2(timestamp_to_char, Int64GetDatum(reading),
                                                       CStringGetTextDatum(pattern)));
    });
}

enum class Pick { any, earliest };

// The time of one of the leaf's rows in the intervals. The LIMIT keeps shards from sending more.
std::optional<core::TimeKey> time_of_row(const Model& model, const Leaf& leaf, Range intervals,
                                         Pick pick) {
    assume_owner(model);
    const TimeAxis& time_axis = *model.time_axis;
    pg::Statement select;
    select.text = fmt(
        "SELECT {}::{} FROM {} WHERE {} {} LIMIT 1", model.columns().quoted(time_axis.column),
        pg::type_name(pg::type_oid(time_axis.type)), own_rows_of(leaf.table),
        intervals == leaf.intervals && leaf.is_aligned ? "true" : within(model, intervals, select),
        pick == Pick::earliest ? "ORDER BY 1" : "");
    std::optional<core::TimeKey> time;
    pg::without_forced_row_security([&] {
        pg::stream(select, [&](TupleTableSlot* row) {
            time = pg::time_key(row->tts_values[0], time_axis.type);
            return false;
        });
    });
    return time;
}

// A leaf may have no index on its time. With more ranges than this, it is read once for them all.
constexpr std::size_t kMostScansOfLeaf = 16;

} // namespace

std::vector<core::TimeKey> edges_of(const TimeAxis& time_axis, const RangeSet& intervals) {
    std::vector<core::TimeKey> edges;
    for (const Range range : intervals.ranges()) {
        edges.push_back(time_axis.grid.key(range.first, time_axis.type));
        edges.push_back(time_axis.grid.key(range.end, time_axis.type));
    }
    return edges;
}

std::vector<Leaf> leaves_of(const Model& model) {
    if (!model.time_axis) {
        return {{model.id(), kWhole}};
    }
    const TimeAxis& time_axis = *model.time_axis;
    std::vector<Leaf> leaves;
    for (const auto& [table, keys] : pg::range_partitions(
             model.id(), model.columns().attribute(time_axis.column), time_axis.type)) {
        const Range intervals{interval_at(time_axis, keys.from), interval_at(time_axis, keys.to)};
        leaves.push_back({table, intervals,
                          time_axis.grid.key(intervals.first, time_axis.type) == keys.from &&
                              time_axis.grid.key(intervals.end, time_axis.type) == keys.to});
    }
    return leaves;
}

Range intervals_held_by(const Model& model, Oid table) {
    const std::optional<std::string> bound = pg::partition_bound(table);
    const std::optional<pg::Keys> keys =
        model.time_axis && bound ? pg::keys_of(*bound, model.time_axis->type) : std::nullopt;
    if (!keys) {
        return core::kAllIntervals;
    }
    return {core::is_finite(keys->from) ? interval_at(*model.time_axis, keys->from)
                                        : core::kBeforeAll,
            core::is_finite(keys->to) ? interval_at(*model.time_axis, keys->to - 1) + 1
                                      : core::kAfterAll};
}

std::vector<Range> filled_ranges(const Model& model, SnapshotMode snapshot) {
    std::vector<Range> ranges;
    for (const Leaf& leaf : leaves_of(model)) {
        if (leaf.is_aligned && tracking::has_rows(leaf.table, snapshot)) {
            ranges.push_back(intervals_held_by(model, leaf.table));
        }
    }
    return ranges;
}

bool takes_rows_as_they_are(const Model& model, const Leaf& leaf) {
    return leaf.is_aligned && model.columns().are_those_of(leaf.table);
}

Leaf create_partition(const Model& model, Range intervals) {
    assume_owner_and_work_lock(model);
    const std::string name =
        pg::unused_name(model.id(), suffix_for(*model.time_axis, intervals.first));
    const Leaf leaf{pg::create_table_like(model.id(), name), intervals};
    add_write_guard(leaf.table, model.id());
    return leaf;
}

void attach_partition(const Model& model, const Leaf& leaf) {
    assume_owner_and_work_lock(model);

    // The first partition is noted in the model's row of pg_class.
    if (!pg::class_row(model.id()).relhassubclass) {
        pg::wait_for_class_row(model.id());
    }
    pg::execute_ddl(fmt("ALTER TABLE {} ATTACH PARTITION {} FOR VALUES FROM ({}) TO ({})",
                        pg::sql_name(model.id()), pg::sql_name(leaf.table),
                        boundary_literal(*model.time_axis, leaf.intervals.first),
                        boundary_literal(*model.time_axis, leaf.intervals.end)));
}

std::string boundary_literal(const TimeAxis& time_axis, IntervalNo n) {
    const pg::Arg value = boundary_arg(time_axis, n);
    return pg::literal(pg::value_text(value.value, value.type));
}

std::string own_rows_of(Oid table) {
    const bool is_partitioned = pg::relation_kind(table) == RELKIND_PARTITIONED_TABLE;
    return (is_partitioned ? "" : "ONLY ") + pg::sql_name(table);
}

std::string within(const Model& model, Range intervals, pg::Statement& statement) {
    if (!model.time_axis) {
        return "true";
    }
    const std::string column = model.columns().quoted(model.time_axis->column);
    statement.args.push_back(boundary_arg(*model.time_axis, intervals.first));
    statement.args.push_back(boundary_arg(*model.time_axis, intervals.end));
    return fmt("{} >= ${} AND {} < ${}", column, statement.args.size() - 1, column,
               statement.args.size());
}

void read_stored_if(const Model& model, const Leaf& leaf, const RangeSet& intervals,
                    const pg::Statement& how, pg::FunctionRef<void(Query*)> add_conditions,
                    pg::RowSink sink) {
    assume_owner(model);
    bool more = true;
    const RangeSet held = intervals & leaf.intervals;
    const bool sifts = held.ranges().size() > kMostScansOfLeaf;
    const RangeSet scanned = sifts ? held.hull() : held;
    const std::vector<core::TimeKey> edges =
        sifts ? edges_of(*model.time_axis, held) : std::vector<core::TimeKey>{};
    const auto is_wanted = [&](TupleTableSlot* row) {
        const core::TimeKey time =
            pg::time_key(row->tts_values[model.time_axis->column - 1], model.time_axis->type);
        return (std::ranges::upper_bound(edges, time) - edges.begin()) % 2 == 1;
    };
    for (auto range = scanned.ranges().begin(); more && range != scanned.ranges().end(); ++range) {
        pg::Statement select = how;
        const std::string condition =
            *range == leaf.intervals && leaf.is_aligned ? "true" : within(model, *range, select);
        select.text = fmt("SELECT {}, ctid FROM {} WHERE {}", model.columns().list(),
                          own_rows_of(leaf.table), condition);
        pg::with_scratch([&] {
            pg::without_forced_row_security([&] {
                Query* query = pg::prepare(select);
                add_conditions(query);
                pg::stream(query, select, [&](TupleTableSlot* row) {
                    return more = (sifts && !is_wanted(row)) || sink(row);
                });
            });
        });
    }
}

void read_stored(const Model& model, const Leaf& leaf, const RangeSet& intervals,
                 SnapshotMode snapshot, pg::RowSink sink) {
    read_stored_if(
        model, leaf, intervals, {.snapshot = snapshot}, [](Query*) {}, sink);
}

void read_stored(const Model& model, const RangeSet& intervals, SnapshotMode snapshot,
                 pg::RowSink sink) {
    pg::learn_partitions(model.id());
    for (const Leaf& leaf : leaves_of(model)) {
        read_stored(model, leaf, intervals, snapshot, sink);
    }
}

bool holds_rows(const Model& model, const Leaf& leaf, Range intervals) {
    const Range held = core::overlap(intervals, leaf.intervals);
    return !held.empty() && time_of_row(model, leaf, held, Pick::any);
}

std::optional<IntervalNo> oldest_occupied(const Model& model, const RangeSet& ignored,
                                          const RangeSet& among) {
    for (const Leaf& leaf : leaves_of(model)) {
        const RangeSet searched = RangeSet(leaf.intervals) - ignored;
        for (const Range range : searched.ranges()) {
            // In a range that has none of the intervals of interest, any row settles the matter.
            const Pick pick = (among & range).empty() ? Pick::any : Pick::earliest;
            if (const std::optional<core::TimeKey> time = time_of_row(model, leaf, range, pick)) {
                const IntervalNo n = interval_at(*model.time_axis, *time);
                return among.contains(n) ? std::optional(n) : std::nullopt;
            }
        }
    }
    return std::nullopt;
}

} // namespace strata
