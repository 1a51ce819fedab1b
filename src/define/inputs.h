// A model's inputs: found in its query, and adjusted by its owner.
#pragma once

#include "model/model.h"

namespace strata {

// Who is asking.
enum class Occasion {
    definition,  // the owner, who is told what was found and refused what cannot be done
    side_effect, // somebody else's DDL, which must not fail on the model's account
};

// What the owner's call says about tracking.
struct TrackingRequest {
    bool is_explicit = false;  // it says track => true, so a missing TRIGGER privilege is an error
    bool forward_only = false; // built intervals stay, whatever changed before tracking began
};

// Whether the owner wants the input tracked, and only a missing privilege has stood in the way.
bool awaits_tracking(const Model& model, const catalog::Input& input);

// Finds the inputs of the stored query, keeps what the owner has set for them, stores them, and
// tracks those that are to be tracked. As the model's owner, under its work lock.
void derive_inputs(Model& model, Occasion occasion, TrackingRequest request = {});

// Locks the model along with the models that it reads, in the order that a refresh would.
Model lock_with_upstream(Oid relid);

struct InputOptions {
    std::optional<std::string> time_column;
    std::optional<core::Span> before;
    std::optional<core::Span> after;
    std::optional<bool> track;
};

void set_input(Oid relid, Oid source, const InputOptions& options);

// How to keep up with an input that cannot be tracked.
const char* hint_for_untracked_input(const Model& model);

} // namespace strata
