// The descriptions of stored queries, each made once for each version of its query in a backend.
#pragma once

#include "catalog/records.h"
#include "shape/description.h"

namespace strata {

using shape::Description;

// Of the model's query as the current user sees it, and so to be called as the owner. It locks what
// the query names, as load_query() does. The result lasts at least until the transaction ends.
const Description& description_of(const catalog::Definition& definition);

// To be called before the query is run. A function's plans last as long as the backend, and hold
// the results of its calls of IMMUTABLE functions. This discards them if such a label may be false.
void discard_folded_calls(const catalog::Definition& definition);

} // namespace strata
