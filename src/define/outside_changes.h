// Changes to a model's result that write no row: DDL on a view, function, type, column or policy
// that its query uses. ddl/subjects.h finds them; this is what the model does about one.
#pragma once

#include "model/model.h"

namespace strata {

// From the least to the greatest.
enum class Effect {
    names, // the result is the same, under other names
    code,  // a function may compute something else, which need not be meant for the past
    rows,  // the result may differ anywhere
};

// Derives the inputs again, and marks every interval as changed or warns that they may be stale.
// `cause` names what changed. It takes the work lock, and does nothing if the query is gone.
void follow_outside_change(Oid relid, Effect effect, const std::string& cause);

// A text that differs whenever row security makes the query give other rows; for a model that
// tracks, also whenever the query's current_user does.
std::string owners_view_of(const catalog::Definition& definition);

// The call that rebuilds all of the model, as a hint.
std::string restate_hint(const Model& model);

} // namespace strata
