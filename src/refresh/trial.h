// A build's work on deltas and keys, which under 'auto' is given up if it costs too much. See
// core/experience.h. It begins in the plan, and goes on in a copy while that is computed.
#pragma once

#include "capture/marks.h"
#include "core/experience.h"
#include "keys/split.h"
#include "publish/scope.h"

namespace strata {

class Trial {
public:
    // One that is never given up, and learns nothing.
    Trial() = default;

    // It refers to the model and the split.
    Trial(const Model& model, const Split& split, RangeSet patchable,
          const std::vector<capture::Mark>& marks);

    // If so, no change is to be followed any further.
    bool is_given_up() const { return is_given_up_; }

    // As pg::attempt(). If the trial is given up on the way, the body runs once more.
    std::optional<pg::Report> attempt(pg::Body body);

    // Within attempt(): runs the part of the body that is on trial.
    void watch(pg::Body body);

    // Stores what the build has shown, once its result is written.
    void conclude(const Scope& scope) const;

private:
    double cost_of_whole(const RangeSet& intervals) const;

    const Model* model_ = nullptr;
    const Split* split_ = nullptr;
    RangeSet patchable_;
    std::int64_t change_ = 0;
    core::Experience experience_;
    bool is_given_up_ = false;

    core::Effort start_;
    core::Effort spent_; // under watch()
};

} // namespace strata
