#include "refresh/patches.h"

#include "keys/exactness.h"
#include "keys/restricted_query.h"
#include "keys/trees.h"
#include "pg/relation.h"
#include "publish/diff.h"
#include "publish/publisher.h"
#include "publish/slices.h"

namespace strata {
namespace {

class Patcher {
public:
    Patcher(const Model& model, const Split& split, const RangeSet& intervals)
        : model_(model), split_(split), intervals_(intervals), leaves_(leaves_of(model)),
          is_batchable_(!model.time_axis ||
                        analysis::is_batchable(split.lineage().query(), *model.time_axis)),
          whole_query_(pg::call([&] { return copy_of(split.lineage().query()); })),
          query_(model, split) {}

    // Leaves in `calls` what is to be computed. Returns false if a whole rebuild costs less.
    bool plan(std::vector<KeyedIntervals>& calls) const {
        const core::Upkeep upkeep = upkeep_of(model_.definition);
        KeyedIntervals all{{}, KeyValues(split_.key().size())};
        std::int64_t keys = 0;
        for (const KeyedIntervals& call : calls) {
            keys += call.keys.size() * (model_.time_axis ? call.intervals.size() : 1);
        }
        if (core::are_too_many_keys(upkeep, keys, stored_rows())) {
            return false;
        }
        if (calls.size() == 1 && upkeep == core::Upkeep::finest) {
            return true;
        }
        std::vector<const KeyedIntervals*> by_size;
        for (const KeyedIntervals& call : calls) {
            by_size.push_back(&call);
            all.intervals |= call.intervals;
            all.keys.add(call.keys);
        }
        if (calls.front().intervals.empty()) {
            all.intervals = {};
        }
        std::ranges::sort(by_size, {},
                          [](const KeyedIntervals* call) { return call->keys.size(); });
        core::KeyCosts costs{static_cast<std::int64_t>(calls.size()),
                             cost_of(*by_size[calls.size() / 2]), 0, 0};
        costs.one_call_for_all = calls.size() == 1 ? costs.typical_call : cost_of(all);
        costs.whole = upkeep == core::Upkeep::finest ? 0 : cost_of_whole(all.intervals);
        const core::KeyPlan choice = core::choose_key_plan(upkeep, costs);
        if (choice == core::KeyPlan::one_call) {
            calls = {std::move(all)};
        }
        return choice != core::KeyPlan::whole;
    }

    // Returns the intervals that cannot be patched: they lack a partition, or would become empty,
    // which is for the purge guard to judge.
    RangeSet run(const std::vector<KeyedIntervals>& calls, std::vector<Patch>& patches) const {
        const pg::Spool fresh(model_.columns().row());
        const pg::Spool stored(model_.columns().addressed_row());
        for (const KeyedIntervals& call : calls) {
            pg::with_scratch([&] { read(call, fresh, stored); });
        }
        const Delta delta(model_);
        Slices slices(model_.time_axis, intervals_);
        fresh([&](TupleTableSlot* row) { return ++slices.of(row).fresh > 0; });
        const auto gone = [&](TupleTableSlot* row) {
            delta.removed.put(row);
            return ++slices.of(row).removed > 0;
        };
        delta.added.fill(
            [&](pg::RowSink come) { diff(fresh, stored, stored.columns(), gone, come); });

        RangeSet unpatched;
        for (const Slice& slice : model_.time_axis ? slices.all() : std::span<Slice>()) {
            const bool is_homeless = slice.fresh > 0 && leaf_of(slice.number) == nullptr;
            if (is_homeless ||
                (slice.fresh == 0 && slice.removed > 0 && !has_more_rows_than(slice))) {
                unpatched.add(core::only(slice.number));
            }
        }
        const auto deal = [&](pg::Spool Delta::*side) {
            (delta.*side)([&](TupleTableSlot* row) {
                if (const IntervalNo n = slices.of(row).number; !unpatched.contains(n)) {
                    (patch_for(*leaf_of(n), patches).delta.*side).put(row);
                }
                return true;
            });
        };
        deal(&Delta::removed);
        deal(&Delta::added);
        return unpatched;
    }

private:
    // The sets of intervals for each of which the query must be called by itself.
    std::vector<RangeSet> batches_of(const RangeSet& intervals) const {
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

    // The cost of all the calls for the intervals, going by the first.
    double scaled_cost(const RangeSet& intervals,
                       pg::FunctionRef<core::Estimate(const RangeSet&)> estimate) const {
        const RangeSet first = is_batchable_ ? intervals : core::only(intervals.hull().first);
        double cost = 0;
        pg::with_scratch([&] { cost = estimate(first).cost; });
        return is_batchable_ ? cost : cost * static_cast<double>(intervals.size());
    }

    double cost_of(const KeyedIntervals& call) const {
        return scaled_cost(call.intervals, [&](const RangeSet& batch) {
            return pg::estimate(query_.bound(batch), query_.statement_for(call.keys));
        });
    }

    double cost_of_whole(const RangeSet& intervals) const {
        const double query = scaled_cost(intervals, [&](const RangeSet& batch) {
            return pg::estimate(
                model_.time_axis
                    ? analysis::bind_ranges(whole_query_, *model_.time_axis, batch).query
                    : whole_query_,
                {.parallel = true});
        });
        return query + core::kCostOfComparing * stored_rows();
    }

    double stored_rows() const {
        double rows = 0;
        for (const Leaf& leaf : leaves_) {
            const auto share = static_cast<double>((intervals_ & leaf.intervals).size()) /
                               static_cast<double>(std::max<std::int64_t>(
                                   (model_.ledger.exact.keys() & leaf.intervals).size(), 1));
            rows += share == 0 ? 0 : std::max(pg::estimated_rows(leaf.table), 0.0) * share;
        }
        return rows;
    }

    void read(const KeyedIntervals& call, pg::Spool fresh, pg::Spool stored) const {
        const pg::Statement statement = query_.statement_for(call.keys);
        for (const RangeSet& batch : batches_of(call.intervals)) {
            // A row outside the batch is an error here, and the whole build then explains it.
            Slices slices(model_.time_axis, model_.time_axis ? batch : kWhole);
            pg::stream(query_.bound(batch), statement, [&](TupleTableSlot* row) {
                slices.of(row);
                fresh.put(row);
                return true;
            });
        }
        stored.fill([&](pg::RowSink sink) {
            for (const Leaf& leaf : leaves_) {
                read_stored_if(
                    model_, leaf, model_.time_axis ? call.intervals : kWhole, statement,
                    [&](Query* select) { query_.filter(select); }, sink);
            }
        });
    }

    const Leaf* leaf_of(IntervalNo n) const {
        const auto leaf = std::ranges::partition_point(
            leaves_, [n](const Leaf& each) { return each.intervals.end <= n; });
        return leaf != leaves_.end() && leaf->intervals.contains(n) ? &*leaf : nullptr;
    }

    bool has_more_rows_than(const Slice& slice) const {
        std::int64_t rows = 0;
        read_stored(model_, *leaf_of(slice.number), core::only(slice.number),
                    SnapshotMode::statement,
                    [&](TupleTableSlot*) { return ++rows <= slice.removed; });
        return rows > slice.removed;
    }

    static Patch& patch_for(const Leaf& leaf, std::vector<Patch>& patches) {
        return *std::ranges::partition_point(patches, [&](const Patch& patch) {
            return patch.leaf.intervals.first < leaf.intervals.first;
        });
    }

    const Model& model_;
    const Split& split_;
    const RangeSet& intervals_;
    std::vector<Leaf> leaves_;
    bool is_batchable_;
    Query* whole_query_;
    RestrictedQuery query_;
};

} // namespace

RangeSet compute_patches(const Model& model, const Split& split, std::vector<KeyedIntervals> keyed,
                         const RangeSet& intervals, std::vector<Patch>& patches) {
    RangeSet with_keys = model.time_axis || keyed.empty() ? RangeSet() : intervals;
    if (model.time_axis) {
        for (KeyedIntervals& call : keyed) {
            call.intervals = call.intervals & intervals;
            with_keys |= call.intervals;
        }
        std::erase_if(keyed, [](const KeyedIntervals& call) { return call.intervals.empty(); });
    }
    if (with_keys.empty()) {
        return {};
    }
    const Patcher patcher(model, split, with_keys);
    return patcher.plan(keyed) ? patcher.run(keyed, patches) : with_keys;
}

} // namespace strata
