// An aggregate in two steps: over finer groups in a layer, and over those groups in the rest.
//
// Only aggregates whose arithmetic is exact are taken so. A floating-point sum depends on how its
// rows are grouped. All of these are guarded bodies.
#pragma once

#include "pg/function_ref.h"
#include "pg/postgres.h"

namespace strata::layers {

bool can_regroup(const Aggref* call);

// The value of an aggregate without DISTINCT. `hold` is given each partial aggregate that the layer
// must hold for it, and returns the layer's column.
Node* combine_partials(const Aggref* call, pg::FunctionRef<Node*(Node*)> hold);

// What an aggregate with DISTINCT takes in: its argument, or NULL where its FILTER rejects the row.
Node* distinct_argument(const Aggref* call);

// The same aggregate of a column that holds those arguments.
Node* aggregate_distinct_column(const Aggref* call, Node* column, bool may_repeat);

// For an exact sum or average: the sum and the count of its terms.
void for_each_companion(const Aggref* call, pg::FunctionRef<void(Node*)> visit);

Node* count_of_rows();

} // namespace strata::layers
