// How a model's query splits and merges.
//
// That rests on the model's definition, on its owner's privileges and on much of the system
// catalog. So a backend keeps it until any of those may have changed. It is not kept for a query
// with a user's function, which may be labelled IMMUTABLE and yet read a table.
#pragma once

#include "keys/merge.h"

namespace strata {

struct Analysis {
    Analysis(const Model& model, const Description& query)
        : split(model, query), merge(Merge::of(model, split)) {}

    Split split;
    std::optional<Merge> merge;
};

// As the model's owner. The result lasts as long as the present pg::with_scratch().
Analysis analysis_of(const Model& model, const Description& query);

} // namespace strata
