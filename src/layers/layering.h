// Cutting a query into layers, and a rest that reads them.
//
//     SELECT product, rank() OVER (ORDER BY sum(amount)) FROM orders GROUP BY 1
//
//     layer    SELECT product AS c1, sum(amount) AS c2 FROM orders GROUP BY 1
//     rest     SELECT c1, rank() OVER (ORDER BY c2) FROM layer
//
// The levels are taken from the bottom up, so a layer may read earlier ones. A level that refers to
// an outer one is never cut. The candidates follow from the query and from the answers to earlier
// candidates alone, so the same answers always give the same layers.
#pragma once

#include "layers/cuts.h"
#include "shape/description.h"

namespace strata::layers {

// Returns the rest, which gives the query's rows as long as each table holds its candidate's.
Query* cut_into_layers(const shape::Description& query, TableSource table_for);

} // namespace strata::layers
