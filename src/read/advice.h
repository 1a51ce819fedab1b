// What a change to each input of a model costs, and how to make it less.
#pragma once

#include "keys/split.h"

namespace strata {

struct Advice {
    Oid relation; // an input, or the model itself if it lacks an index
    core::Extent extent;
    Obstacle obstacle;
};

std::vector<Advice> advise(Oid relid);

} // namespace strata
