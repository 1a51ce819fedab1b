// The columns by which a query naturally splits.
//
// Any columns would be sound as a key, since the routes prove what they claim. These are the ones
// that pick out few rows.
#pragma once

#include "keys/lineage.h"

namespace strata {

// Positions in the output of a select or a set operation, in order. None if it has no such key.
std::vector<AttrNumber> natural_key(const Lineage& lineage, const Part& select);

// Why there is none.
std::string explain_lack_of_key(const Part& select);

} // namespace strata
