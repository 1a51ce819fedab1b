// Publishing a distributed model: DELETE and INSERT ... SELECT, which Citus sends to the workers.
//
// No row is compared here. Instead the workers count and hash each interval's rows before and
// after, so that an interval which comes out the same is no news to the model's dependents.
//
// Citus commits in two phases: the workers prepare, the coordinator commits the progress, and then
// the workers commit. A worker that dies before that last step keeps its old rows until Citus
// recovers the prepared transaction. A DELETE meanwhile would miss the prepared rows, which would
// then double its own; a dependent model would read the old ones and owe nothing. So whoever writes
// or reads the shards for a model first calls await_shard_commits().
#pragma once

#include "publish/slices.h"
#include "query/auditor.h"

namespace strata {

// Waits briefly for the commits that are under way on the shards of the model and of the models
// that it reads. Returns the error to raise if one is stuck.
std::optional<pg::Report> await_shard_commits(const Model& model);

// Replaces the rows of the intervals by the query's, audits them, and fills in their tallies.
void rewrite_shards(const Model& model, Range intervals, Slices& slices, Auditor& auditor);

void delete_from_shards(const Model& model, Range intervals);

} // namespace strata
