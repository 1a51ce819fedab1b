// Compares a model's oldest rows with what its query gives now, for core::find_shrinkage().
#pragma once

#include "model/model.h"

namespace strata {

// Calls the query for the first of the intervals, which must hold rows, and for later ones only
// while a purge is not ruled out. Without `by_values`, all that counts is whether an interval has
// rows. To be called as the model's owner.
core::Shrinkage measure_shrinkage(const Model& model, const RangeSet& intervals,
                                  bool by_values = true);

} // namespace strata
