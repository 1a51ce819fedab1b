// What the owner of a model should know about how far back its inputs go.
#pragma once

#include "model/model.h"

namespace strata {

// For a time-range or full model whose query is new, before its inputs are stored. To be called as
// the model's owner.
void explain_inputs(const Model& model, const Description& query);

// Says so if a margin makes the model begin later than its start and its inputs would.
void explain_since(const Model& model);

// Tells of the readers that cannot simply keep their history when the relation loses old rows. For
// a source whose `since` has risen, or a model that has been given a retention.
void explain_expiry(Oid relid);

// For a full model whose input is about to lose its oldest rows, or has lost them.
pg::Report follows_expiry(const Model& model, Oid input);

// The hint for a tracked input of which no time column is known. To be called as the model's owner.
std::string hint_for_unproved_input(const Model& model, Oid input);

} // namespace strata
