#include "refresh/trial.h"

#include "catalog/experience.h"
#include "keys/exactness.h"
#include "pg/watchdog.h"
#include "refresh/keyed_query.h"

extern "C" {
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
}

namespace strata {

Trial::Trial(const Model& model, const Split& split, RangeSet patchable,
             const std::vector<capture::Mark>& marks)
    : split_(&split), patchable_(std::move(patchable)) {
    if (upkeep_of(model.definition) != core::Upkeep::automatic) {
        return;
    }
    model_ = &model;
    for (const capture::Mark& mark : marks) {
        change_ += (mark.intervals & patchable_).empty() ? 0 : mark.bytes;
    }
    experience_ = catalog::load_experience(model.id());
    is_given_up_ = !patchable_.empty() && experience_.is_paused_for(change_);
    start_ = pg::effort_so_far();
}

// A trial may ask in the middle of a delta, which has planner settings of its own. All costs must
// be of one kind to be compared.
double Trial::cost_of_whole(const RangeSet& intervals) const {
    const pg::Override<double> probes(random_page_cost, seq_page_cost);
    const pg::Override<bool> sorts(enable_sort, true);
    return KeyedQuery(*model_, *split_).cost_of_whole(intervals, {});
}

std::optional<pg::Report> Trial::attempt(pg::Body body) {
    const bool was_given_up = is_given_up_;
    const std::optional<pg::Report> error = pg::attempt(body);
    return error && is_given_up_ && !was_given_up ? pg::attempt(body) : error;
}

void Trial::watch(pg::Body body) {
    if (model_ == nullptr || is_given_up_) {
        body();
        return;
    }
    const core::Effort offset = pg::effort_so_far() - spent_;
    std::optional<double> cost;
    const auto check = [&] {
        spent_ = pg::effort_so_far() - offset;
        if (spent_.is_slight()) {
            return;
        }
        cost = cost ? *cost : cost_of_whole(patchable_);
        if (experience_.is_overrun(spent_, *cost)) {
            is_given_up_ = true;
            pg::raise({.code = ERRCODE_INTERNAL_ERROR, .message = "the trial is given up"});
        }
    };
    pg::with_watchdog(check, body);
    spent_ = pg::effort_so_far() - offset;
}

// A build that has patched some intervals and rebuilt others tells the cost of neither.
void Trial::conclude(const Scope& scope) const {
    if (model_ == nullptr) {
        return;
    }
    const core::Effort all = pg::effort_so_far() - start_;
    const core::Effort reading = core::effort_of_reading(change_);
    const RangeSet whole = scope.whole | scope.recomputed;
    const bool is_all_whole = !whole.empty() && (scope.all() - whole - scope.untouched).empty();

    core::Experience learnt = experience_;
    if (is_all_whole && !(all - spent_).is_brief()) {
        learnt.note_whole_build(all - spent_, cost_of_whole(whole));
    }
    if (!patchable_.empty() && experience_.is_paused_for(change_)) {
        learnt.pause -= 1;
    } else if (!patchable_.empty() && is_all_whole) {
        learnt.note_trial(change_, core::is_wasteful(spent_ + reading, all - spent_));
    } else if (!patchable_.empty() && whole.empty()) {
        const core::Effort build = all + reading;
        learnt.note_trial(change_, !build.is_slight() && learnt.is_slower_than_whole(
                                                             build, cost_of_whole(patchable_)));
    }
    if (learnt != experience_) {
        catalog::store_experience(model_->id(), learnt);
    }
}

} // namespace strata
