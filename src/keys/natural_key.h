// The columns by which a query naturally splits.
//
// Any columns would be sound as a key, since the routes prove what they claim. These are the ones
// that pick out few rows.
#pragma once

#include "keys/routes.h"

namespace strata {

// Positions in the output of a select or a set operation, in order. None if it has no such key.
std::vector<AttrNumber> natural_key(const shape::Shape& shape, const Rel& select);

// Why there is none.
Obstacles explain_lack_of_key(const Rel& select);

} // namespace strata
