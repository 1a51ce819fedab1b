// The rows that a moving bound has passed (query/passage.h), as the changed rows of a build.
#pragma once

#include "keys/merge.h"
#include "keys/reach.h"
#include "query/passage.h"

namespace strata {

// Whether a delta can take them all.
bool merges_crossings(const Merge& merge, const Passage& passage);

// For a delta, as added rows. Their effect at the new time, less that at the old, is the change.
// Nothing if they are too many.
std::optional<Changes> load_crossings(const Model& model, const Merge& merge,
                                      const Passage& passage);

// For keys: adds them to the captured rows.
void add_crossings(const Model& model, const Split& split, const Passage& passage,
                   CapturedRows& captured);

} // namespace strata
