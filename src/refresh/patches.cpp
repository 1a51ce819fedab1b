#include "refresh/patches.h"

#include "keys/exactness.h"
#include "keys/trees.h"
#include "pg/relation.h"
#include "publish/diff.h"

namespace strata {

Patcher::Patcher(const Model& model, const Split& split)
    : model_(model), split_(split), leaves_(leaves_of(model)),
      is_batchable_(!model.time_axis ||
                    analysis::is_batchable(split.lineage().query(), *model.time_axis)),
      whole_query_(pg::call([&] { return copy_of(split.lineage().query()); })),
      query_(model, split), fresh_(model.columns().row()),
      stored_(model.columns().addressed_row()) {
}

double Patcher::stored_rows(const RangeSet& intervals) const {
    const RangeSet held = model_.ledger.exact.keys() | model_.ledger.built;
    double rows = 0;
    for (const Leaf& leaf : leaves_) {
        if (const std::int64_t count = (intervals & leaf.intervals).size(); count > 0) {
            rows += std::max(pg::estimated_rows(leaf.table), 0.0) * static_cast<double>(count) /
                    static_cast<double>((held & leaf.intervals).size());
        }
    }
    return rows;
}

// The sets of intervals for each of which the query must be called by itself.
std::vector<RangeSet> Patcher::batches_of(const RangeSet& intervals) const {
    if (is_batchable_) {
        return {intervals};
    }
    std::vector<RangeSet> batches;
    for (const Range range : intervals.ranges()) {
        for (IntervalNo n = range.first; n < range.end; ++n) {
            batches.emplace_back(core::only(n));
        }
    }
    return batches;
}

// The cost of all those calls, going by the first.
double Patcher::scaled_cost(const RangeSet& intervals,
                            pg::FunctionRef<core::Estimate(const RangeSet&)> estimate) const {
    double cost = 0;
    pg::with_scratch([&] {
        cost = estimate(is_batchable_ ? intervals : core::only(intervals.hull().first)).cost;
    });
    return is_batchable_ ? cost : cost * static_cast<double>(intervals.size());
}

double Patcher::cost_of(const KeyedIntervals& call) const {
    return scaled_cost(call.intervals, [&](const RangeSet& batch) {
        return pg::estimate(query_.bound(batch), query_.statement_for(call.keys));
    });
}

double Patcher::cost_of_whole(const RangeSet& intervals) const {
    const double query = scaled_cost(intervals, [&](const RangeSet& batch) {
        return pg::estimate(
            model_.time_axis ? analysis::bind_ranges(whole_query_, *model_.time_axis, batch).query
                             : pg::call([&] { return copy_of(whole_query_); }),
            {.parallel = true});
    });
    return query + core::kCostOfComparing * stored_rows(intervals);
}

// Leaves in `calls` what is to be computed. Returns false if a whole rebuild costs less.
bool Patcher::plan(std::vector<KeyedIntervals>& calls, const RangeSet& intervals) const {
    const core::Upkeep upkeep = upkeep_of(model_.definition);
    std::int64_t keys = 0;
    for (const KeyedIntervals& call : calls) {
        keys += call.keys.size() * (model_.time_axis ? call.intervals.size() : 1);
    }
    if (core::are_too_many_keys(upkeep, keys, stored_rows(intervals))) {
        return false;
    }
    if (calls.size() == 1 && upkeep == core::Upkeep::finest) {
        return true;
    }

    KeyedIntervals all{{}, KeyValues(split_.key().size())};
    std::vector<const KeyedIntervals*> by_size;
    for (const KeyedIntervals& call : calls) {
        by_size.push_back(&call);
        all.intervals |= call.intervals;
        all.keys.add(call.keys);
    }
    if (calls.front().intervals.empty()) {
        all.intervals = {};
    }
    std::ranges::sort(by_size, {}, [](const KeyedIntervals* call) { return call->keys.size(); });
    core::KeyCosts costs{std::ssize(calls), cost_of(*by_size[calls.size() / 2]), 0, 0};
    costs.one_call_for_all = calls.size() == 1 ? costs.typical_call : cost_of(all);
    costs.whole = upkeep == core::Upkeep::finest ? 0 : cost_of_whole(intervals);
    const core::KeyPlan choice = core::choose_key_plan(upkeep, costs);
    if (choice == core::KeyPlan::one_call) {
        calls = {std::move(all)};
    }
    return choice != core::KeyPlan::whole;
}

void Patcher::read_stored(const KeyedIntervals& call, pg::RowSink sink) const {
    const pg::Statement statement = query_.statement_for(call.keys);
    for (const Leaf& leaf : leaves_) {
        read_stored_if(
            model_, leaf, model_.time_axis ? call.intervals : kWhole, statement,
            [&](Query* select) { query_.filter(select); }, sink);
    }
}

// A row outside its batch is an error here, and the whole build then explains it.
void Patcher::run(const KeyedIntervals& call) const {
    const pg::Statement statement = query_.statement_for(call.keys);
    for (const RangeSet& batch : batches_of(call.intervals)) {
        Slices slices(model_.time_axis, model_.time_axis ? batch : kWhole);
        pg::stream(query_.bound(batch), statement, [&](TupleTableSlot* row) {
            slices.of(row);
            fresh_.put(row);
            return true;
        });
    }
}

void Patcher::run_by_parts(Query* query, const pg::Statement& statement, const RangeSet& intervals,
                           const Merge& merge, PartialsCache& cache) const {
    const pg::Spool parts(merge.part_columns());
    parts.fill([&](pg::RowSink sink) { pg::stream(query, statement, sink); });
    Slices slices(model_.time_axis, intervals);
    const pg::Spool sums(merge.sum_columns());
    merge.add_up(parts, [&](TupleTableSlot* sum) {
        cache.put(slices.of(sum).number, sum);
        sums.put(sum);
        return true;
    });
    fresh_.fill([&](pg::RowSink sink) { merge.finish(sums, sink); });
}

bool Patcher::recompute(std::vector<KeyedIntervals> calls, const RangeSet& intervals,
                        const Merge* merge, PartialsCache* cache) {
    if (!plan(calls, intervals)) {
        return false;
    }
    for (const KeyedIntervals& call : calls) {
        pg::with_scratch([&] {
            if (cache == nullptr) {
                run(call);
            } else {
                const RangeSet& own = model_.time_axis ? call.intervals : intervals;
                cache->forget(own, &call.keys);
                run_by_parts(query_.bound(call.intervals,
                                          [&](Query* copy) { return merge->parts_query(copy); }),
                             query_.statement_for(call.keys), own, *merge, *cache);
            }
            stored_.fill([&](pg::RowSink sink) { read_stored(call, sink); });
        });
    }
    return true;
}

void Patcher::recompute_all(const RangeSet& intervals, const Merge& merge, PartialsCache& cache) {
    pg::with_scratch([&] {
        Query* query = merge.parts_query(pg::call([&] { return copy_of(whole_query_); }));
        if (model_.time_axis) {
            query = analysis::bind_ranges(query, *model_.time_axis, intervals).query;
        }
        cache.forget(intervals, nullptr);
        run_by_parts(query,
                     {.text = model_.definition.query,
                      .snapshot = SnapshotMode::statement,
                      .parallel = true},
                     intervals, merge, cache);
        stored_.fill([&](pg::RowSink sink) {
            strata::read_stored(model_, intervals, SnapshotMode::statement, sink);
        });
    });
}

const Leaf* Patcher::leaf_of(IntervalNo n) const {
    const auto leaf = std::ranges::partition_point(
        leaves_, [n](const Leaf& each) { return each.intervals.end <= n; });
    return leaf != leaves_.end() && leaf->intervals.contains(n) ? &*leaf : nullptr;
}

bool Patcher::has_more_rows_than(const Slice& slice) const {
    std::int64_t rows = 0;
    strata::read_stored(model_, *leaf_of(slice.number), core::only(slice.number),
                        SnapshotMode::statement,
                        [&](TupleTableSlot*) { return ++rows <= slice.removed; });
    return rows > slice.removed;
}

RangeSet Patcher::compare(const RangeSet& intervals, std::vector<Patch>& patches) const {
    const Delta delta(model_);
    Slices slices(model_.time_axis, intervals);
    fresh_([&](TupleTableSlot* row) { return ++slices.of(row).fresh > 0; });
    const auto gone = [&](TupleTableSlot* row) {
        delta.removed.put(row);
        return ++slices.of(row).removed > 0;
    };
    delta.added.fill(
        [&](pg::RowSink come) { diff(fresh_, stored_, stored_.columns(), gone, come); });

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
