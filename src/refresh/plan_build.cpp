#include "refresh/plan_build.h"

#include "keys/analysis.h"
#include "keys/exactness.h"
#include "keys/partials_cache.h"
#include "pg/fixed_clock.h"
#include "pg/relation.h"
#include "query/descriptions.h"
#include "refresh/crossings.h"

namespace strata {
namespace {

// Marks are followed for all the intervals that they concern, and not only for the owed ones. So
// the first batch of a run dismisses all that a joined change does not reach.
void plan_patches(const Model& model, BuildPlan& plan) {
    const RangeSet& exact = plan.exact;

    plan.passage = passage_of(plan.split->query(), model.ledger.clock, plan.clock);
    if (plan.passage.reaches_everything) {
        plan.patchable = {};
        return;
    }
    plan.query = std::make_unique<KeyedQuery>(model, *plan.split);
    plan.keeps_partials =
        plan.focus == nullptr && plan.merge &&
        are_partials_worth_keeping(model, *plan.merge, pg::estimated_rows(model.id()));
    const bool has_time_passed = model.ledger.clock && model.ledger.clock != plan.clock;
    const RangeSet marked =
        has_time_passed ? exact : exact & core::all_intervals_of(capture::changes_in(plan.marks));
    if (plan.trial.is_given_up()) {
        plan.deltas = {};
        plan.keys = plan_keys(plan, marked, {.too_large = marked});
        return;
    }
    plan.deltas = plan.merge && merges_crossings(*plan.merge, plan.passage)
                      ? marked & plan.patchable
                      : RangeSet();
    for (const capture::Mark& mark : plan.marks) {
        if (plan.merge && !plan.merge->merges(mark.input)) {
            plan.deltas -= mark.intervals;
        }
    }
    plan.trial.watch([&] { plan.keys = plan_keys(plan, marked - plan.deltas); });
}

// A full model's first build goes by way of its partial aggregates, so that a delta serves its very
// first change. Most intervals of a time-range model never change, and get theirs when they do.
void plan_first_partials(const Model& model, BuildPlan& plan) {
    Query* all_groups = plan.split->query().copy_of_query();
    all_groups->havingQual = nullptr;
    if (are_partials_worth_keeping(model, *plan.merge, pg::estimate(all_groups, {}).rows)) {
        plan.query = std::make_unique<KeyedQuery>(model, *plan.split);
        plan.keeps_partials = true;
        plan.patchable = plan.keys.reached = plan.keys.all_keys = plan.owed;
    }
}

} // namespace

BuildPlan plan_build(const Model& model, const core::Outlook& outlook, const RangeSet& owed) {
    BuildPlan plan = outline_build(model, outlook, owed);
    refine_plan(model, plan);
    return plan;
}

BuildPlan outline_build(const Model& model, const core::Outlook& outlook, const RangeSet& owed) {
    if (model.traits().accumulates) {
        return {.owed = owed};
    }
    BuildPlan plan{.owed = owed, .marks = capture::marks_of(model.id()), .clock = outlook.clock};
    const Description* query =
        model.hears_every_change() ? &description_of(model.definition) : nullptr;
    if (query == nullptr || !obstacles_to_exactness(model, *query).empty() ||
        has_unreported_writes(model)) {
        return plan;
    }
    plan.description = query;
    plan.digest = digest_of(model, *query);
    plan.exact = model.ledger.patchable(outlook, *plan.digest) - capture::doubted(plan.marks);
    return plan;
}

void refine_plan(const Model& model, BuildPlan& plan) {
    if (!plan.digest || upkeep_of(model.definition) == core::Upkeep::whole) {
        return;
    }
    Analysis analysis = analysis_of(model, *plan.description);
    plan.split = std::make_unique<Split>(std::move(analysis.split));
    plan.merge = std::move(analysis.merge);
    plan.patchable = plan.exact & plan.owed;

    plan.trial = Trial(model, *plan.split, plan.patchable, plan.marks);
    if (!plan.patchable.empty()) {
        const Instant started_at = pg::clock_now();
        plan.error = plan.trial.attempt(
            [&] { pg::with_clock(plan.clock, [&] { plan_patches(model, plan); }); });
        plan.query_micros = pg::clock_now() - started_at;
    } else if (!model.time_axis && model.ledger.built.empty() && plan.merge &&
               plan.merge->needs_partials()) {
        plan.error = pg::attempt([&] { plan_first_partials(model, plan); });
    }
    if (plan.error) {
        plan.patchable = {};
        plan.deltas = {};
        plan.query.reset();
    }
}

KeyWork plan_keys(const BuildPlan& plan, const RangeSet& marked, const Merged& merged) {
    if (marked.empty()) {
        return {};
    }
    const KeyedQuery& query = *plan.query;
    const Model& model = query.model();
    Reached reached;
    pg::with_scratch([&] {
        const RangeSet followed = marked - merged.too_large;
        CapturedRows captured = load_captured_rows(model, *plan.split, plan.marks, followed);
        if (!followed.empty()) {
            add_crossings(model, *plan.split, plan.passage, captured);
        }
        reached = follow_changes(model, *plan.split, captured);
    });
    reached.whole |= merged.too_large;

    KeyWork work{.dismissed = marked - reached.all(),
                 .reached = plan.owed & marked & reached.all()};
    for (const auto& [input, intervals] : reached.by_input) {
        work.unreached[input] = marked - reached.whole - intervals;
    }
    RangeSet keyed;
    for (KeyedIntervals& call : reached.keyed) {
        if (plan.focus != nullptr) {
            call.keys = plan.focus->narrow(call.keys, plan.split->key());
            if (call.keys.size() == 0) {
                continue;
            }
        }
        if (const RangeSet own = query.intervals_of(call) & work.reached; !own.empty()) {
            keyed |= own;
            call.intervals = model.time_axis ? own : call.intervals;
            work.calls.push_back(std::move(call));
        }
    }
    work.calls = query.cheapest(std::move(work.calls), keyed);
    work.whole = (work.reached & reached.whole) | (work.calls.empty() ? keyed : RangeSet());

    // Few large groups are recomputed by key even if that takes all their rows, so that their
    // partial aggregates are there for the next change.
    if (plan.keeps_partials && !work.whole.empty() &&
        core::are_few_groups(query.stored_rows(work.whole), work.whole.size())) {
        work.all_keys = std::exchange(work.whole, {});
    }
    return work;
}

} // namespace strata
