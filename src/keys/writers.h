// What a model tells the writers of its inputs.
#pragma once

#include "keys/split.h"

namespace strata {

// Stores the model's key, and the columns that its inputs' writers must watch and capture. Returns
// true if they have been watching too few. As the model's owner, under its work lock. The split is
// made here if none is given.
bool tell_writers(Model& model, const Split* split = nullptr);

} // namespace strata
