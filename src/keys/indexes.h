// The indexes that a refresh by key needs if it is to read only what a change reaches.
#pragma once

#include "keys/split.h"

namespace strata {

struct MissingIndex {
    Oid relation;                     // an input, or the model
    Oid table;                        // that relation, or a table that inherits from it
    std::vector<std::string> columns; // as CREATE INDEX takes them
};

// On the inputs, and on the model. As the model's owner.
std::vector<MissingIndex> find_missing_indexes(const Model& model, const Split& split, bool is_bag);

} // namespace strata
