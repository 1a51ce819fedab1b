// A model whose query reads tables, while the catalog lists none. It hears of no change.
//
// The restore of a dump that 0.1.0 made leaves every model so, if one of them reads a materialized
// view that pg_dump creates after loading the data.
#pragma once

#include "catalog/records.h"

namespace strata {

bool has_lost_inputs(const catalog::Definition& definition,
                     const std::vector<catalog::Input>& inputs);

// Raises an error that says how to get them back.
void refuse_lost_inputs(const catalog::Definition& definition,
                        const std::vector<catalog::Input>& inputs);

} // namespace strata
