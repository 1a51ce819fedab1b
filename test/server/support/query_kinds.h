// The kinds of random queries. Each has a file of its own, and a line in query_kinds.cpp.
#pragma once

#include "support/query_generator.h"

namespace strata::test {

// Draws a kind, or takes the one that STRATA_GENERATOR_KIND names, and generates a query of it. The
// query may read the given models besides the tables.
GeneratedQuery generate_any_query(Dice& dice, const std::vector<Relation>& models);

// Joins and aggregates of which every change is merged as a delta.
GeneratedQuery generate_delta_query(Dice& dice, const std::vector<Relation>& models);

// Top lists, rankings, shares, rollups and distinct counts, within each other.
GeneratedQuery generate_layer_query(Dice& dice, const std::vector<Relation>& models);

} // namespace strata::test
