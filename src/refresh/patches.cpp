#include "refresh/patches.h"

#include <memory>

#include "pg/diff.h"

namespace strata {
namespace {

// A query without GROUP BY shows its one group even if that has no rows, which is worth knowing.
void add_empty_subtotal(const Merge& merge, pg::Spool subtotals) {
    const std::vector<Datum> zeros(subtotals.columns()->natts, Int64GetDatum(0));
    const auto nulls = std::make_unique<bool[]>(zeros.size());
    std::fill_n(nulls.get(), zeros.size(), true);
    nulls[merge.row_count()] = false;
    pg::call([&] { subtotals.put(zeros.data(), nulls.get()); });
}

} // namespace

std::vector<Restricted> queries_for_keys(const BuildPlan& plan, const KeyValues& keys,
                                         const RangeSet& batch) {
    return plan.query->restricted().bound(keys, batch, [&](Query* copy) {
        return plan.keeps_partials ? plan.merge->subtotals_query(copy) : copy;
    });
}

Patcher::Patcher(const BuildPlan& plan, PartialsCache* cache)
    : plan_(plan), query_(*plan.query), model_(query_.model()), cache_(cache),
      fresh_(model_.columns().row(), memory_for_patches()),
      stored_(model_.columns().addressed_row(), memory_for_patches()) {
}

// A row outside its batch is an error here, and the whole build then explains it.
void Patcher::run(const KeyedIntervals& call) const {
    for (const RangeSet& batch : query_.batches_of(call.intervals)) {
        Slices slices(model_.time_axis, model_.time_axis ? batch : kWhole);
        for (const Restricted& each :
             query_.restricted().bound(call.keys, batch, [](Query* copy) { return copy; })) {
            pg::stream(each.query, each.statement, [&](TupleTableSlot* row) {
                slices.of(row);
                fresh_.put(row);
                return true;
            });
        }
    }
}

// Returns false, having only filled the cache, if a group has rows of several spellings. The choice
// among those is left to the query, so that verify() finds the rows that it computes itself.
bool Patcher::run_by_subtotals(const std::vector<Restricted>& queries,
                               const RangeSet& intervals) const {
    const pg::Spool subtotals(plan_.merge->subtotal_columns());
    for (const Restricted& each : queries) {
        subtotals.fill([&](pg::RowSink sink) { pg::stream(each.query, each.statement, sink); });
    }
    if (subtotals.rows() == 0 && plan_.merge->group_columns().empty() && !model_.time_axis) {
        add_empty_subtotal(*plan_.merge, subtotals);
    }
    Slices slices(model_.time_axis, intervals);
    cache_->keep(subtotals, [&](TupleTableSlot* row) { return slices.of(row).number; });
    if (plan_.merge->identity().disagree(subtotals)) {
        return false;
    }
    fresh_.fill([&](pg::RowSink sink) { plan_.merge->finish(subtotals, sink); });
    return true;
}

// A group that is recomputed may turn out to be gone, so its partial aggregates go first.
void Patcher::take_stored(pg::RowSource rows, const RangeSet& intervals) const {
    if (cache_ == nullptr) {
        stored_.fill(rows);
        return;
    }
    cache_->forget_hidden_groups(intervals);
    Slices slices(model_.time_axis, intervals);
    rows([&](TupleTableSlot* row) {
        cache_->forget(slices.of(row).number, row);
        stored_.put(row);
        return true;
    });
}

void Patcher::recompute(const KeyedIntervals& call) {
    pg::with_scratch([&] {
        take_stored([&](pg::RowSink sink) { query_.read_stored(call, sink); },
                    query_.intervals_of(call));
        if (cache_ == nullptr ||
            !run_by_subtotals(queries_for_keys(plan_, call.keys, call.intervals),
                              query_.intervals_of(call))) {
            run(call);
        }
    });
}

void Patcher::recompute_all(const RangeSet& intervals) {
    if (intervals.empty()) {
        return;
    }
    pg::with_scratch([&] {
        cache_->forget_all(intervals);
        const pg::Statement statement{
            .text = model_.definition.query, .snapshot = SnapshotMode::statement, .parallel = true};
        Query* subtotals = plan_.merge->subtotals_query(query_.unrestricted());
        if (!run_by_subtotals({{query_.limit(subtotals, intervals), statement}}, intervals)) {
            fresh_.fill([&](pg::RowSink sink) {
                pg::stream(query_.limit(query_.unrestricted(), intervals), statement, sink);
            });
        }
        stored_.fill([&](pg::RowSink sink) {
            read_stored(model_, intervals, SnapshotMode::statement, sink);
        });
    });
}

const Leaf* Patcher::leaf_of(IntervalNo n) const {
    const std::vector<Leaf>& leaves = query_.leaves();
    const auto leaf = std::ranges::partition_point(
        leaves, [n](const Leaf& each) { return each.intervals.end <= n; });
    return leaf != leaves.end() && leaf->intervals.contains(n) ? &*leaf : nullptr;
}

bool Patcher::has_more_rows_than(const Slice& slice) const {
    std::int64_t rows = 0;
    read_stored(model_, *leaf_of(slice.number), core::only(slice.number), SnapshotMode::statement,
                [&](TupleTableSlot*) { return ++rows <= slice.removed; });
    return rows > slice.removed;
}

RangeSet Patcher::compare(const RangeSet& intervals, std::vector<Patch>& patches) const {
    const Delta delta(model_, memory_for_patches());
    Slices slices(model_.time_axis, intervals);
    fresh_([&](TupleTableSlot* row) { return ++slices.of(row).fresh > 0; });
    const auto gone = [&](TupleTableSlot* row) {
        delta.removed.put(row);
        return ++slices.of(row).removed > 0;
    };
    delta.added.fill(
        [&](pg::RowSink come) { pg::diff(fresh_, stored_, stored_.columns(), gone, come); });

    RangeSet unpatched;
    for (const Slice& slice : model_.time_axis ? slices.all() : std::span<Slice>()) {
        const bool is_homeless = slice.fresh > 0 && leaf_of(slice.number) == nullptr;
        if (is_homeless || (slice.fresh == 0 && slice.removed > 0 && !has_more_rows_than(slice))) {
            unpatched.add(core::only(slice.number));
        }
    }
    for (const auto side : {&Delta::removed, &Delta::added}) {
        (delta.*side)([&](TupleTableSlot* row) {
            if (const IntervalNo n = slices.of(row).number; !unpatched.contains(n)) {
                const auto patch = std::ranges::partition_point(
                    patches, [n](const Patch& each) { return each.leaf.intervals.end <= n; });
                (patch->delta.*side).put(row);
            }
            return true;
        });
    }
    return unpatched;
}

} // namespace strata
