// Choosing a model's layers, and filling them.
#pragma once

#include "layers/layered_query.h"
#include "pg/rows.h"

namespace strata::layers {

// How large each input is, for telling later whether the choice should be made again.
std::vector<std::int64_t> sizes_of_inputs(const Model& model);

// Computes a layer whose table is empty.
using RowsOfLayer = pg::FunctionRef<pg::Spool(const Step&)>;

// Makes, fills and indexes the layers that pay, and adds them to the record, which has the query's
// digest. Returns nothing if none does. The model must have no layer tables.
//
// As the owner, under the build's work lock, snapshot and clock.
std::optional<LayeredQuery> fill_layers(const Model& model, const Description& query,
                                        catalog::Layers& record, RowsOfLayer rows_of);

} // namespace strata::layers
