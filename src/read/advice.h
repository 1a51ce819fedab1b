// What a change to each input of a model costs, and how to make it less.
#pragma once

#include "core/upkeep.h"
#include "read/obstacle_words.h"

namespace strata {

struct Advice {
    Oid relation; // an input, or the model itself for its index and for the passing of time
    core::Extent extent;
    Explanation obstacle; // empty if nothing is in the way
};

// For each input, one entry for each of its obstacles. Then those of the clock, and one for each
// missing index.
std::vector<Advice> advise(Oid relid);

} // namespace strata
