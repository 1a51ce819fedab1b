// The earlier versions of a model, which its successor takes over in a reshape.
#pragma once

#include "model/model.h"

namespace strata {

// Whether the old model has earlier versions, and the new one a column for each of their columns.
// Refuses to lose them, unless `discard` is set.
bool can_carry_history(const Model& old, const Model& model, bool discard);

// Runs `take_over`, which drops the old model. The new one then has all the old one's versions,
// with NULL in new columns, and one more for what the reshape has changed.
void carry_history(const Model& old, Model& model, pg::Body take_over);

} // namespace strata
