// Making a model a distributed table, on Citus.
#pragma once

#include "model/model.h"

namespace strata {

// Without `colocate_with`, the shards go beside those of an input, if one fits.
void distribute(Oid relid, const std::string& column, std::optional<Oid> colocate_with);

} // namespace strata
