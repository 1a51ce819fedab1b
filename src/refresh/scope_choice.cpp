#include "refresh/scope_choice.h"

#include "catalog/captures.h"
#include "catalog/change_log.h"
#include "keys/exactness.h"
#include "keys/writers.h"
#include "pg/relation.h"
#include "pg/wait_point.h"
#include "query/stored_query.h"
#include "refresh/deltas.h"
#include "tracking/readers.h"

namespace strata {
namespace {

// So that a build with many partitions holds no more of its patches in memory than one with few.
std::vector<Patch> empty_patches(const Model& model, const RangeSet& intervals) {
    std::vector<Leaf> leaves = leaves_of(model);
    std::erase_if(leaves, [&](const Leaf& leaf) { return (intervals & leaf.intervals).empty(); });
    std::vector<Patch> patches;
    patches.reserve(leaves.size());
    for (const Leaf& leaf : leaves) {
        patches.push_back({leaf, Delta(model, work_mem / static_cast<int>(leaves.size()))});
    }
    return patches;
}

bool is_upstream_unchanged(const catalog::Input& input) {
    const auto then = catalog::find_progress(input.input, SnapshotMode::statement);
    return !then || then->version ==
                        catalog::find_progress(input.input).value_or(catalog::Progress{}).version;
}

} // namespace

ScopeChoice::ScopeChoice(Model& model, const Assessor& assessor, const core::Outlook& outlook,
                         const RangeSet& owed)
    : model_(model), assessor_(assessor), owed_(owed),
      captured_before_(model.ledger.exact.keys().hull()), scope_{.whole = owed} {
    if (model.traits().accumulates || !catalog::has_captures()) {
        return;
    }

    if (Query* query =
            model.hears_every_change() ? load_query(*model.definition.stored_query) : nullptr;
        query != nullptr && obstacle_to_exactness(model, query).empty() &&
        !has_unreported_writes(model)) {
        digest_ = digest_of(model, query);
        if (upkeep_of(model.definition) != core::Upkeep::whole) {
            merge_ = Merge::of(model, split_.emplace(model, query));
            if (tell_writers(model, *split_, merge_)) {
                model.ledger.note_change(core::kAllIntervals);
            }
        }
    }

    capture::prepare_to_consume(model.id());
    pg::with_snapshot(SnapshotMode::latest, [&] {
        pg::wait_point("marks");
        marks_ = capture::marks_of(model.id());
        model.ledger.exact.erase(capture::doubted(marks_));
        const RangeSet patchable = split_ ? model.ledger.patchable(outlook, *digest_) -
                                                core::all_intervals_of(catalog::peek_changes(
                                                    model.id(), SnapshotMode::statement))
                                          : RangeSet();
        if ((patchable & owed).empty()) {
            return;
        }
        const Instant started_at = pg::clock_now();
        scope_.patches = empty_patches(model, patchable & owed);
        error_ = pg::attempt([&] { pg::with_scratch([&] { refine(patchable); }); });
        query_micros_ = pg::clock_now() - started_at;
        if (error_ || !((scope_.patched | dismissed_) & overtaken()).empty()) {
            scope_ = {.whole = owed};
            dismissed_ = cached_ = {};
        }
        std::erase_if(scope_.patches, [](const Patch& patch) { return patch.delta.size() == 0; });
    });
}

// Marks are followed for all the intervals that they concern, and not only for the owed ones. So
// the first batch of a run dismisses all that a joined change does not reach.
void ScopeChoice::refine(const RangeSet& patchable) {
    Patcher patcher(model_, *split_);
    Merged merged;
    if (merge_) {
        cache_.emplace(model_, *split_, *merge_, *digest_);
        merged =
            merge_changes(model_, *split_, *merge_, marks_, patchable & owed_, *cache_, patcher);
    }
    const RangeSet marked =
        (patchable & core::all_intervals_of(capture::changes_in(marks_))) - merged.with_groups;
    Reached reached = follow_changes(
        model_, *split_, load_captured_rows(model_, *split_, marks_, marked - merged.too_large));
    reached.whole |= merged.too_large;
    dismissed_ = marked - reached.all();
    cached_ = scope_.merged = merged.intervals - dismissed_;
    for (auto& [cause, intervals] : model_.ledger.causes) {
        for (const auto& [input, reached_by_it] : reached.by_input) {
            intervals -= cause.is_of(input) ? marked - reached.whole - reached_by_it : RangeSet();
        }
    }

    // An interval that is open, or has just ended, is owed even if nothing has reached it.
    const RangeSet touched = (owed_ & reached.all()) - scope_.merged;
    scope_.untouched = (owed_ & patchable) - model_.ledger.built - touched - scope_.merged;
    scope_.patched = scope_.merged | scope_.untouched;
    cached_ |= scope_.untouched;
    recompute(patcher, std::move(reached), touched);
    scope_.patched -= patcher.compare(scope_.patched, scope_.patches);
    scope_.whole = owed_ - scope_.patched - (dismissed_ & model_.ledger.built);
}

// An input without statistics may be large.
bool ScopeChoice::keeps_partials() const {
    const double groups = std::max(pg::estimated_rows(model_.id()), 1.0);
    return merge_ && std::ranges::any_of(model_.inputs, [&](const catalog::Input& input) {
               const double rows = pg::estimated_rows(input.input);
               return merge_->columns_of(input.input) &&
                      (rows < 0 || core::earns_partials(upkeep_of(model_.definition),
                                                        static_cast<std::int64_t>(rows / groups)));
           });
}

// Few large groups are recomputed here even if that takes all their rows, so that their partial
// aggregates are there for the next change.
void ScopeChoice::recompute(Patcher& patcher, Reached reached, const RangeSet& intervals) {
    RangeSet keyed = model_.time_axis || reached.keyed.empty() ? RangeSet() : intervals;
    if (model_.time_axis) {
        for (KeyedIntervals& call : reached.keyed) {
            call.intervals = call.intervals & intervals;
            keyed |= call.intervals;
        }
        std::erase_if(reached.keyed,
                      [](const KeyedIntervals& call) { return call.intervals.empty(); });
    }
    const bool fills = keeps_partials();
    RangeSet whole = intervals & reached.whole;
    if (!keyed.empty() &&
        !patcher.recompute(std::move(reached.keyed), keyed, fills ? &*merge_ : nullptr,
                           fills ? &*cache_ : nullptr)) {
        whole |= keyed;
    }
    if (fills && !whole.empty() && core::are_few_groups(patcher.stored_rows(whole), whole.size())) {
        patcher.recompute_all(whole, *merge_, *cache_);
        scope_.recomputed = std::exchange(whole, {});
    }
    scope_.patched |= intervals - whole;
    cached_ |= fills ? intervals - whole : intervals - whole - keyed;
}

// TRUNCATE, a partition that comes or goes, and an upstream model's swap change what even an older
// snapshot sees. These are the intervals for which that may have happened since it was taken.
RangeSet ScopeChoice::overtaken() const {
    if (!std::ranges::all_of(model_.inputs, is_upstream_unchanged)) {
        return core::kAllIntervals;
    }
    RangeSet intervals = assessor_.afresh().assess(model_).uncovered & owed_;
    for (const auto& [cause, changed] : catalog::peek_changes(model_.id(), SnapshotMode::latest)) {
        intervals |= cause.may_remove_rows() ? changed : RangeSet();
    }
    return intervals;
}

// The intervals of the marks that were not there yet when this build read its own.
RangeSet ScopeChoice::marked_since() const {
    std::set<std::pair<bool, std::int64_t>> known;
    for (const capture::Mark& mark : marks_) {
        known.emplace(mark.is_drafted, mark.capture);
    }
    RangeSet intervals;
    pg::with_snapshot(SnapshotMode::latest, [&] {
        for (const capture::Mark& mark : capture::marks_of(model_.id())) {
            intervals |=
                known.contains({mark.is_drafted, mark.capture}) ? RangeSet() : mark.intervals;
        }
    });
    return intervals;
}

// A mark stays only for an interval that may yet be patched. For any other it becomes plain.
void ScopeChoice::record() {
    core::Ledger& ledger = model_.ledger;
    const RangeSet answered = scope_.all() | dismissed_;
    ledger.dismiss(dismissed_);
    ledger.exact.erase(scope_.all());
    if (digest_) {
        ledger.exact.set(scope_.all(), *digest_);
    }
    if (cache_) {
        cache_->store(cached_ & scope_.patched, scope_.all() - (cached_ & scope_.patched));
    } else if (!model_.traits().accumulates) {
        drop_partials(model_.id(), scope_.all());
    }
    if (digest_ && !scope_.whole.empty()) {
        ledger.ahead_of_marks |= scope_.whole & marked_since();
    }
    const RangeSet left = core::all_intervals_of(capture::changes_in(marks_)) - answered;
    if (!left.empty()) {
        ledger.exact.erase(assessor_.afresh().assess(model_).uncovered);
        ledger.note_change(left - ledger.exact.keys());
    }
    capture::consume(model_.id(), marks_, left & ledger.exact.keys());
    if (ledger.exact.keys().hull() != captured_before_) {
        tracking::invalidate_readers(model_.definition);
    }
}

} // namespace strata
