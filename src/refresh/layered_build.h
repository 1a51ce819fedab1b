// Computing a full model through its layers.
//
// The layers are brought up to date one after the other, each as a model is. The rows that a layer
// gains and loses are captured in memory, and are a change like any other to whatever reads it.
// The rest of the query comes last, and gives what is published.
//
// Unlike compute(), this writes: a later step must be able to read an earlier one's table. It does
// so in a subtransaction. If anything fails, the model is left to be built whole without layers, so
// that only an error of the user's own query fails a refresh.
#pragma once

#include "layers/layered_query.h"
#include "refresh/compute.h"

namespace strata {

struct LayeredBuild {
    std::optional<Computed> computed{}; // nothing if the model goes without layers
    bool has_failed = false;
    bool has_new_record = false; // so that writers may have other columns to capture

    // What the result refers to.
    std::optional<layers::LayeredQuery> query{};
    std::unique_ptr<BuildPlan> plan_of_rest{};
};

// Every build of a full model must call this, with its outline.
LayeredBuild compute_through_layers(const Model& model, const BuildPlan& outline);

// The change to a layer or a model, captured in memory. Beyond work_mem the rows are left out, and
// whatever reads them goes whole.
capture::Mark mark_for(const Model& model, const Delta& delta);

// What a step has to do about the marks. Null if none concerns it, and no time has passed for it.
std::unique_ptr<BuildPlan> plan_step(const layers::Step& step, const BuildPlan& outline,
                                     const std::vector<capture::Mark>& marks);

} // namespace strata
