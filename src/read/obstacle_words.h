// Obstacles, as a user is told of them.
#pragma once

#include "model/model.h"
#include "shape/obstacles.h"

namespace strata {

struct Explanation {
    std::string what{};
    std::string remedy{};

    bool empty() const { return what.empty(); }
};

// As the model's owner.
Explanation in_words(const shape::Obstacle& obstacle, const Model& model);

enum class LackOfLayers { unfilled, failed, declined };

// The same for a model whose query could be cut into layers, and has not been.
Explanation in_words_without_layers(const shape::Obstacle& obstacle, const Model& model,
                                    LackOfLayers lack);

} // namespace strata
