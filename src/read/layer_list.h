// A model's layers, as strata.layers shows them.
#pragma once

#include "model/model.h"

namespace strata {

struct ListedLayer {
    std::string query;
    std::vector<std::string> key;
    std::int64_t rows;
    std::int64_t bytes; // with its indexes
};

// In the order in which they are built. None unless they are filled, and the caller owns the model.
std::vector<ListedLayer> list_layers(const Model& model);

} // namespace strata
