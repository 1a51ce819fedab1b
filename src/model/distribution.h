// Distributed models, whose rows are in Citus's shards.
//
// Citus's own catalog says which models these are, and by which column. So a dump, which has the
// rows and not the shards, restores as a local model.
#pragma once

#include "model/model.h"

namespace strata {

bool is_distributed(const Model& model);

// The distributed models among the model and its inputs.
std::vector<Oid> distributed_models_around(const Model& model);

// Something that a distributed model cannot have.
struct LocalFeature {
    std::string name;
    std::string reason;
    std::string removal; // a hint
};

LocalFeature forced_row_security(Oid model);

// The first that the model has.
std::optional<LocalFeature> find_local_feature(const Model& model);

[[noreturn]] void refuse_feature(Oid model, const LocalFeature& feature);

// If the model is distributed, refuses the first that it has.
void refuse_local_features(const Model& model);

} // namespace strata
