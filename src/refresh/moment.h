// The locks and the snapshot of a build, which it shares with the builds of its upstream models.
//
// A writer's marks commit with its rows. So a snapshot sees a change just if it sees the change's
// mark, and a model that answers all the marks of a snapshot equals its query at that snapshot.
// Models that are built in order at one snapshot therefore agree with each other, and a model that
// reads them stores its query's result at that snapshot of the sources.
#pragma once

#include "plan/assessor.h"

namespace strata {

class Moment {
public:
    // Takes every lock that building the listed models waits for: their work locks, their tables,
    // and their inputs with all descendants. It holds none of them while it waits for another, and
    // asks for the list again after each wait.
    static Moment lock(pg::FunctionRef<std::vector<Oid>()> list);

    const std::vector<Oid>& models() const { return models_; }

    // Takes the snapshot, and runs the body under it. The caller has called lock_model() for each
    // model. If the body returns false, it is run again
    // under a newer one.
    void take(Assessor& assessor, pg::FunctionRef<bool()> body) const;

private:
    std::vector<Oid> models_;
    std::set<Oid> tables_; // the inputs and their descendants
};

// Within Moment::take(): assesses one of its models, with what the upstream builds have told it.
const ModelState& assess_at_moment(Assessor& assessor, Oid relid);

} // namespace strata
