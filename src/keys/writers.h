// What a model tells the writers of its inputs.
#pragma once

#include "keys/merge.h"

namespace strata {

// Stores the model's key, and the columns that its inputs' writers must watch and capture. Returns
// true if they have been watching too few. As the model's owner, under its work lock.
bool tell_writers(Model& model);

// The same for a caller that has analysed the query.
bool tell_writers(Model& model, const Split& split, const std::optional<Merge>& merge);

} // namespace strata
