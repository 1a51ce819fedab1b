// A model's query as an INSERT ... SELECT into its table, for Citus to send to the workers. To be
// called as the model's owner.
#pragma once

#include "model/model.h"

namespace strata {

// The statement for one call of the query.
Query* insert_statement(const Model& model, Range intervals);

// Inserts the intervals' rows, in as many calls as it takes. Like RangeQuery::run(), it refuses a
// row that lies outside the range that it was called for.
void insert_query_rows(const Model& model, Range intervals);

} // namespace strata
