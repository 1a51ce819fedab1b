// A model's inputs: found in its query, and adjusted by its owner.
#pragma once

#include "model/model.h"

namespace strata {

// Who is asking.
enum class Occasion {
    definition,  // the owner, who is told what was found and refused what cannot be done
    side_effect, // somebody else's DDL, which must not fail on the model's account
};

// Finds the inputs of the stored query, keeps what the owner has set for them, stores them, and
// tracks those that are to be tracked. As the model's owner, under its work lock.
void derive_inputs(Model& model, Query* query, Occasion occasion);

// Locks the model along with the models that it reads, in the order that a refresh would.
Model lock_with_upstream(Oid relid);

struct InputOptions {
    std::optional<std::string> time_column;
    std::optional<core::Span> before;
    std::optional<core::Span> after;
    std::optional<bool> track;
};

void set_input(Oid relid, Oid source, const InputOptions& options);

} // namespace strata
