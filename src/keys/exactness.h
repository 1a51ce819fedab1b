// When a model's stored rows may be patched.
//
// Recomputing some keys is sound only if the other keys' rows are right, that is, if the interval
// equalled its query at its last build and every change since has left a mark. The ledger calls
// such an interval exact, and records a digest of what the query then meant.
#pragma once

#include "keys/split.h"

namespace strata {

// What is in force. A cursor model, and one that is published by swap, are kept whole.
core::Upkeep upkeep_of(const catalog::Definition& definition);

// What moves the result, and leaves no trace in the ledger. A full model follows the clock.
Obstacles unfollowed_influences(const Model& model, const Description& query);

// All that keeps the model's intervals from being exact. As the model's owner.
Obstacles obstacles_to_exactness(const Model& model, const Description& query);

// Whether a trigger may make the rows that are stored other than the query's, as one that masks a
// column does.
bool may_alter_new_rows(const Model& model);

// The digest of the rewritten query, the bodies of the functions that it calls, and its owner.
std::int64_t digest_of(const Model& model, const Description& query);

// Whether a statement of this transaction has written to an input, and its triggers are yet to
// report that. A build that a user's trigger starts would see rows for which there is no mark.
bool has_unreported_writes(const Model& model);

} // namespace strata
