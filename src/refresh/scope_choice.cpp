#include "refresh/scope_choice.h"

#include "catalog/captures.h"
#include "catalog/change_log.h"
#include "keys/exactness.h"
#include "keys/writers.h"
#include "pg/wait_point.h"
#include "query/stored_query.h"
#include "refresh/patches.h"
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
    std::optional<Split> split;
    if (Query* query =
            model.hears_every_change() ? load_query(*model.definition.stored_query) : nullptr;
        query != nullptr && obstacle_to_exactness(model, query).empty() &&
        !has_unreported_writes(model)) {
        digest_ = digest_of(model, query);
        if (upkeep_of(model.definition) != core::Upkeep::whole &&
            tell_writers(model, &split.emplace(model, query))) {
            model.ledger.note_change(core::kAllIntervals);
        }
    }

    capture::prepare_to_consume(model.id());
    pg::with_snapshot(SnapshotMode::latest, [&] {
        pg::wait_point("marks");
        marks_ = capture::marks_of(model.id());
        model.ledger.exact.erase(capture::doubted(marks_));
        const RangeSet patchable = split ? model.ledger.patchable(outlook, *digest_) -
                                               core::all_intervals_of(catalog::peek_changes(
                                                   model.id(), SnapshotMode::statement))
                                         : RangeSet();
        if ((patchable & owed).empty()) {
            return;
        }
        const Instant started_at = pg::clock_now();
        scope_.patches = empty_patches(model, patchable & owed);
        error_ = pg::attempt([&] { pg::with_scratch([&] { refine(*split, patchable); }); });
        query_micros_ = pg::clock_now() - started_at;
        if (error_ || !((scope_.patched | dismissed_) & overtaken()).empty()) {
            scope_ = {.whole = owed};
            dismissed_ = {};
        }
        std::erase_if(scope_.patches, [](const Patch& patch) { return patch.delta.size() == 0; });
    });
}

// Marks are followed for all the intervals that they concern, and not only for the owed ones. So
// the first batch of a run dismisses all that a joined change does not reach.
void ScopeChoice::refine(const Split& split, const RangeSet& patchable) {
    const RangeSet marked = patchable & core::all_intervals_of(capture::changes_in(marks_));
    Reached reached =
        follow_changes(model_, split, load_captured_rows(model_, split, marks_, marked));
    dismissed_ = marked - reached.all();

    // An interval that is open, or has just ended, is owed even if nothing has reached it.
    const RangeSet patched =
        (owed_ & patchable & (reached.all() | (owed_ - model_.ledger.built))) - reached.whole;
    scope_.patched =
        patched - compute_patches(model_, split, std::move(reached.keyed), patched, scope_.patches);
    scope_.whole = owed_ - scope_.patched - (dismissed_ & model_.ledger.built);

    for (auto& [cause, intervals] : model_.ledger.causes) {
        for (const auto& [input, reached_by_it] : reached.by_input) {
            intervals -= cause.is_of(input) ? marked - reached.whole - reached_by_it : RangeSet();
        }
    }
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

// A mark stays only for an interval that may yet be patched. For any other it becomes plain.
void ScopeChoice::record() {
    core::Ledger& ledger = model_.ledger;
    const RangeSet answered = scope_.all() | dismissed_;
    ledger.dismiss(dismissed_);
    ledger.exact.erase(scope_.all());
    if (digest_) {
        ledger.exact.set(scope_.all(), *digest_);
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
