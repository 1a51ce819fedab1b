// Finding the calls of strata.previous_rows() in a query.
#pragma once

#include "pg/guard.h"

namespace strata::analysis {

// For a guarded body.
bool is_previous_rows(Node* node);

// How often the query calls it, in whatever place.
std::size_t count_previous_rows(Query* query);

// The range table entries that are one such call, and nothing else.
std::vector<RangeTblEntry*> find_previous_rows(Query* query);

} // namespace strata::analysis
