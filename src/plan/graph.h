// The order in which models that read each other are refreshed.
#pragma once

#include "model/model.h"

namespace strata {

// The models that a model reads, directly or not, and then the model. A paused one is left out,
// with whatever is reached only through it.
std::vector<Oid> with_upstream(Oid model, SnapshotMode snapshot);

// Every model, after those that it reads. Refuses a cycle, and a graph that is too deep.
std::vector<Oid> all_in_order();

// The inputs by which models read the relation, or a full model that passes its losses on.
std::vector<catalog::Input> readers_through_full_models(Oid relid);

[[noreturn]] void refuse_depth();

} // namespace strata
