// Whether the rows of some intervals still find their partners in a table that has no time column.
//
// A purge of `lines` leaves the oldest orders without any. A refund, a mistyped line that is
// deleted, or a reload of `prices` may take as much from those intervals, but leaves them joined.
#pragma once

#include "model/model.h"

namespace strata {

enum class Partners {
    gone, // half of the rows have none, or the query does not say how to find them
    some, // most rows have some, but may have had more
    all,  // most rows have one, and a unique index allows no more
};

// Follows the query's equalities under the active snapshot. To be called as the model's owner.
Partners partners_in(const Model& model, Oid table, Range intervals);

} // namespace strata
