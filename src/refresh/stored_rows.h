// Finding stored rows by their values, through whichever index the model has on those.
#pragma once

#include "refresh/keyed_query.h"

namespace strata {

// Gives the sink each stored row of the intervals that equals some wanted row in the given columns,
// counted from 0, and perhaps others. NULL equals NULL. The wanted rows have those columns where
// the model has them.
void read_stored_like(const KeyedQuery& query, const RangeSet& intervals, pg::Spool wanted,
                      std::vector<int> columns, pg::RowSink sink);

} // namespace strata
