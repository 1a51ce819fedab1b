// Cutting one level of a query in two: a layer's query, and a rest that reads the layer's table and
// gives what the level gave.
#pragma once

#include "layers/levels.h"
#include "layers/rewriting.h"

namespace strata::layers {

// Each returns the rest, or null if the cut cannot be made or gets no table. None alters the level.

// For Cut::groups and Cut::joined_rows.
Query* cut_below_stages(const OpenLevel& level, core::Cut cut, TableSource table_for);

// For Cut::keyed_rows and Cut::result.
Query* cut_above_stages(const Query* level, core::Cut cut, TableSource table_for);

} // namespace strata::layers
