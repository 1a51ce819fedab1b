#include "refresh/keyed_query.h"

#include "keys/exactness.h"
#include "pg/relation.h"

namespace strata {

KeyedQuery::KeyedQuery(const Model& model, const Split& split)
    : model_(model), split_(split), leaves_(leaves_of(model)),
      is_batchable_(!model.time_axis || bounds::is_batchable(split.query(), *model.time_axis)),
      restricted_(model, split) {
}

Query* KeyedQuery::limit(Query* query, const RangeSet& intervals) const {
    return model_.time_axis
               ? bounds::bind_ranges(Description(query), *model_.time_axis, intervals).query
               : query;
}

RangeSet KeyedQuery::intervals_of(const KeyedIntervals& call) const {
    return model_.time_axis ? call.intervals : kWhole;
}

double KeyedQuery::stored_rows(const RangeSet& intervals) const {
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

std::vector<RangeSet> KeyedQuery::batches_of(const RangeSet& intervals) const {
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

// The cost of all the batches, going by the first.
double KeyedQuery::scaled_cost(const RangeSet& intervals,
                               pg::FunctionRef<core::Estimate(const RangeSet&)> estimate) const {
    double cost = 0;
    pg::with_scratch([&] {
        cost = estimate(is_batchable_ ? intervals : core::only(intervals.hull().first)).cost;
    });
    return is_batchable_ ? cost : cost * static_cast<double>(intervals.size());
}

double KeyedQuery::cost_of(const KeyedIntervals& call) const {
    return scaled_cost(call.intervals, [&](const RangeSet& batch) {
        core::Estimate sum{};
        for (const Restricted& each : restricted_.bound(call.keys, batch, as_it_is)) {
            sum.cost += pg::estimate(each.query, each.statement).cost;
        }
        return sum;
    });
}

double KeyedQuery::cost_of_whole(const RangeSet& intervals, const pg::Statement& statement) const {
    return scaled_cost(intervals, [&](const RangeSet& batch) {
        return pg::estimate(limit(unrestricted(), batch), statement);
    });
}

std::vector<KeyedIntervals> KeyedQuery::cheapest(std::vector<KeyedIntervals> calls,
                                                 const RangeSet& intervals) const {
    const core::Upkeep upkeep = upkeep_of(model_.definition);
    std::int64_t keys = 0;
    for (const KeyedIntervals& call : calls) {
        keys += call.keys.size() * intervals_of(call).size();
    }
    if (calls.empty() || core::are_too_many_keys(upkeep, keys, stored_rows(intervals))) {
        return {};
    }
    if (calls.size() == 1 && upkeep == core::Upkeep::finest) {
        return calls;
    }

    KeyedIntervals all{{}, split_.no_keys()};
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
    if (upkeep != core::Upkeep::finest) {
        costs.whole = cost_of_whole(intervals, {.parallel = true}) +
                      core::kCostOfComparing * stored_rows(intervals);
    }
    const core::KeyPlan choice = core::choose_key_plan(upkeep, costs);
    if (choice != core::KeyPlan::separate_calls) {
        calls.clear();
    }
    if (choice == core::KeyPlan::one_call) {
        calls.push_back(std::move(all));
    }
    return calls;
}

void KeyedQuery::read_stored(const KeyedIntervals& call, pg::RowSink sink) const {
    for (const KeyValues& set : testable_sets(call.keys)) {
        pg::Statement statement{.snapshot = SnapshotMode::statement};
        const KeyCondition among_keys(set, statement);
        for (const Leaf& leaf : leaves_) {
            read_stored_if(
                model_, leaf, intervals_of(call), statement,
                [&](Query* select) { restricted_.filter(select, among_keys); }, sink);
        }
    }
}

} // namespace strata
