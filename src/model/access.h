// Who may do what with a model, and the role and settings that its query runs under.
#pragma once

#include "model/model.h"

namespace strata {

// For a function that changes the model, which only its owner may call. The second also does what
// lock_model() does.
void require_own_model(Oid relid, const char* function);
Model lock_own_model(Oid relid, const char* function);

// For a function that shows something of the model, which the caller must be allowed to read.
Model read_model(Oid relid);

bool may_see(Oid relid);
bool may_refresh(Oid relid);
void require_may_refresh(Oid relid);

// For whoever is to be given whole rows.
void require_may_select(Oid relid);

// Whether a change to the input may mark only the intervals near the changed row's time. The
// model's owner sees those marks, so it must be allowed to read that column in every row.
// Otherwise each change is to mark every interval. Grants, policies and owners change, so the
// answer is not stored.
bool may_learn_times(const catalog::Input& input);

// A table with row security that the model reads, directly or through other models; or InvalidOid.
Oid source_with_row_security(Oid model);

// Runs the body as the model's owner, security-restricted, under settings that do not depend on the
// calling connection: the model's zone, the search path it was defined under, standard formats.
// A caller who is not the owner gets no message from it that quotes a row.
void as_owner(const catalog::Definition& definition, pg::Body body);

// Runs the body as the owner too, but with the caller's search path and formats. It is for parsing
// a user's text, whose names and literals must mean what they do to the caller.
void as_definer(const catalog::Definition& definition, pg::Body body);

// Assertions for functions that work on a model's tables. They raise an internal error.
void assume_owner(const Model& model, const char* function = __builtin_FUNCTION());
void assume_owner_and_work_lock(const Model& model, const char* function = __builtin_FUNCTION());

} // namespace strata
