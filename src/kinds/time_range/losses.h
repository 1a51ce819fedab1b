// What the guards of a model's history ask about a build.
#pragma once

#include "kinds/kind.h"

namespace strata {

// The built intervals that the build changes, apart from those that the owner has let go.
RangeSet rewritten_by(Build& build);

// Whether the model has tracked the input since its last build, and has heard of no row's removal.
// The partition that the input has lost was then empty, or its oldest row was updated.
bool has_seen_no_removal(const Model& model, Oid input);

} // namespace strata
