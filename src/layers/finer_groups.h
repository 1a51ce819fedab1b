// The cut for rollups and distinct counts, whose layers are grouped more finely than the level.
#pragma once

#include "layers/cuts.h"

namespace strata::layers {

// As the functions of layers/cuts.h.
Query* cut_into_finer_groups(const OpenLevel& level, TableSource table_for);

} // namespace strata::layers
