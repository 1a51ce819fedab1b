#include "refresh/compute.h"

#include "pg/fixed_clock.h"
#include "refresh/deltas.h"
#include "refresh/patches.h"

namespace strata {
namespace {

// So that a build with many partitions holds no more of its patches in memory than one with few.
std::vector<Patch> empty_patches(const BuildPlan& plan) {
    std::vector<Leaf> leaves = plan.query->leaves();
    std::erase_if(leaves,
                  [&](const Leaf& leaf) { return (plan.patchable & leaf.intervals).empty(); });
    std::vector<Patch> patches;
    patches.reserve(leaves.size());
    for (const Leaf& leaf : leaves) {
        patches.push_back({leaf, Delta(plan.query->model(),
                                       memory_for_patches() / static_cast<int>(leaves.size()))});
    }
    return patches;
}

// Returns their intervals.
RangeSet recompute_keys(const BuildPlan& plan, const KeyWork& work, Patcher& patcher) {
    RangeSet intervals;
    for (const KeyedIntervals& call : work.calls) {
        patcher.recompute(call);
        intervals |= plan.query->intervals_of(call);
    }
    return intervals;
}

void compute_patches(const BuildPlan& plan, Computed& computed) {
    const Model& model = plan.query->model();
    Scope& scope = computed.scope;
    if (plan.merge && plan.merge->needs_partials()) {
        computed.partials.emplace(model, *plan.merge, *plan.digest);
    }
    Patcher patcher(plan, plan.keeps_partials ? &*computed.partials : nullptr);
    Merged merged;
    KeyWork fallback;
    RangeSet keyed;
    if (computed.trial.is_given_up()) {
        const RangeSet left =
            (plan.deltas | plan.keys.reached) - plan.keys.whole - plan.keys.all_keys;
        fallback = plan_keys(plan, left, {.too_large = left});
    } else {
        computed.trial.watch([&] {
            merged =
                merge_changes(plan, computed.partials ? &*computed.partials : nullptr, patcher);
            fallback = plan_keys(plan, plan.deltas - merged.intervals, merged);
            keyed = recompute_keys(plan, plan.keys, patcher);
            keyed |= recompute_keys(plan, fallback, patcher);
        });
    }
    computed.dismissed = merged.intervals - merged.with_groups;
    RangeSet reached;
    RangeSet whole;
    for (const KeyWork* work : {&plan.keys, &std::as_const(fallback)}) {
        patcher.recompute_all(work->all_keys);
        scope.recomputed |= work->all_keys;
        reached |= work->reached;
        whole |= work->whole;
        computed.dismissed |= work->dismissed;
        for (const auto& [input, intervals] : work->unreached) {
            computed.unreached[input] |= intervals;
        }
    }

    // An interval that is open, or has just ended, is owed even if nothing has reached it.
    scope.merged = merged.intervals - computed.dismissed;
    scope.untouched = plan.patchable - model.ledger.built - reached - scope.merged;
    scope.patched = scope.merged | scope.untouched | (reached - whole);
    scope.patched -= patcher.compare(scope.patched, scope.patches);
    scope.whole = plan.owed - scope.patched - (computed.dismissed & model.ledger.built);
    computed.with_partials = plan.keeps_partials ? scope.patched : scope.patched - keyed;
}

} // namespace

Computed compute(const BuildPlan& plan) {
    Computed computed{.scope = {.whole = plan.owed}, .trial = plan.trial, .error = plan.error};
    const Instant started_at = pg::clock_now();
    if (!plan.patchable.empty()) {
        computed.scope.patches = empty_patches(plan);
        const auto patch = [&] { pg::with_scratch([&] { compute_patches(plan, computed); }); };
        computed.error = computed.trial.attempt([&] { pg::with_clock(plan.clock, patch); });
    }
    computed.query_micros = plan.query_micros + (pg::clock_now() - started_at);
    if (computed.error) {
        return {.scope = {.whole = plan.owed},
                .error = computed.error,
                .query_micros = computed.query_micros};
    }
    std::erase_if(computed.scope.patches,
                  [](const Patch& patch) { return patch.delta.size() == 0; });
    return computed;
}

void store_partials(const Model& model, const Computed& computed) {
    const RangeSet built = computed.scope.all();
    if (computed.partials) {
        computed.partials->store(computed.with_partials, built - computed.with_partials);
    } else if (!model.traits().accumulates) {
        drop_partials(model, built - computed.scope.untouched);
    }
}

} // namespace strata
