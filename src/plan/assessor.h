// Where each model stands at one moment: what it owes, and what its inputs let it build.
#pragma once

#include <set>

#include "model/model.h"
#include "pg/activity.h"
#include "plan/source_frontier.h"

namespace strata {

struct ModelState {
    Model model;
    core::Outlook outlook{};

    // With a reason for sealed intervals too, which owe what they will never pay.
    core::Debt debt{};

    // Intervals that read below an input's `since`, or lie outside the model's own life: sealed if
    // built, and otherwise never to be.
    RangeSet uncovered{};

    RangeSet early{};   // an input has not got that far, and could not have
    RangeSet blocked{}; // an upstream model owes what they read
    Oid waits_for = InvalidOid;

    // Intervals that read what an upstream model has failed to build, directly or through others.
    RangeSet stalled{};

    // In a chained model: intervals that must wait because an earlier one does, and built ones that
    // a rebuild of an earlier one may yet change.
    RangeSet held{};
    RangeSet in_wake{};

    // Intervals that are overdue, or read what is, directly or through other models.
    RangeSet behind{};

    // Intervals that are old enough for seal_after, and up to date.
    RangeSet sealable{};

    // Set if the model depends on the whole past of an input that has lost some of it.
    std::optional<pg::Report> cut_off{};

    // Set if an input's `since`, or a broken chain, keeps the model from building anything more.
    std::optional<pg::Report> starved{};

    // Not built, or liable to be rebuilt for reasons already known here or upstream.
    RangeSet may_change{};

    Instant since = core::kDistantPast;

    // The greatest `since` of its inputs: what a model without intervals takes on when it is
    // loaded.
    Instant inputs_since = core::kDistantPast;

    // The least `upper` of the sources that hold it back, directly or through other models.
    Instant watermark = core::kDistantFuture;

    RangeSet owed() const { return debt.keys() - uncovered; }

    // An open interval waits for nothing.
    RangeSet waiting() const { return owed() & (early | blocked | held) & outlook.ended(); }

    // What a refresh would build now.
    RangeSet ready() const { return owed() - waiting() - held; }

    // Those, and the intervals that building them may make ready in turn.
    RangeSet within_reach() const;

    // The order in which to build some of those.
    std::vector<Range> order_of_work(const RangeSet& intervals) const;

    // What is owed, less what may always be: the open interval, the passing of time, and a look at
    // untracked inputs. Only this holds back the models that read it.
    RangeSet overdue() const;

    // What it owes and has failed to build, or is known to be unable to.
    RangeSet failed() const;
};

// Assesses each model once, so that within one call the graph does not shift under it: a model that
// was just brought up to date counts as current for those that read it.
class Assessor {
public:
    // `open` must be from before any snapshot that the call builds with.
    Assessor(Instant until, SnapshotMode snapshot, std::vector<pg::OpenTransaction> open,
             IfLocked if_locked = IfLocked::wait)
        : until_(until), snapshot_(snapshot), open_(std::move(open)), if_locked_(if_locked) {}

    Instant until() const { return until_; }

    // From now on follows joined changes to the intervals that they reach, as a build would. That
    // reads the sources, and waits for their locks.
    void follow_joins() { follows_joins_ = true; }

    // Null if the relation is not a model.
    const ModelState* find(Oid relid);
    const ModelState& of(Oid relid);

    // Null also if it has not been assessed.
    const ModelState* known(Oid relid) const;

    // Replaces what is known of the model, and with it any reference to that.
    const ModelState& assess(Model model);

    // From now on takes the model for what it will be once it has built all that is ready.
    void suppose_built(Oid relid);

    // Drops what is known of the relation, or of all.
    void forget(Oid relid) { known_.erase(relid); }
    void forget() { known_.clear(); }

    // Within the body, assesses what the active snapshot sees.
    void under_active_snapshot(pg::Body body) {
        const pg::Override<SnapshotMode> mode(snapshot_, SnapshotMode::statement);
        body();
    }

    // The same question, asked of the latest commits.
    Assessor afresh() const;

    // What is declared of a source, and what its partitions show.
    catalog::Frontier source_frontier(const catalog::Input& input) const;

private:
    core::Outlook outlook_of(const Model& model) const;
    void weigh_input(ModelState& state, const catalog::Input& input);

    Instant until_;
    SnapshotMode snapshot_;
    std::vector<pg::OpenTransaction> open_;

    // An earlier `until` than the default was asked for, and may move a model's clock back.
    bool may_go_back_ = until_ < pg::transaction_start();

    Instant looked_at_ = pg::transaction_start(); // no later than `open_` was taken
    IfLocked if_locked_;
    bool follows_joins_ = false;
    std::map<Oid, std::optional<ModelState>> known_;
    std::set<Oid> assessing_;
};

// The end of the unbroken built stretch that begins at the model's `since`.
Instant upper_of(const ModelState& state);

// From when and up to when an input, source or model, is complete.
catalog::Frontier frontier_of(Assessor& assessor, const catalog::Input& input);

} // namespace strata
