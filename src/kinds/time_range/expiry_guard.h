// Guards against the losses of old rows that empty no interval, and so pass the purge guard. Each
// compares the inputs with what the ledger recorded of them at the last build, and records them
// anew.
#pragma once

#include "kinds/kind.h"

namespace strata {

// Refuses any build of a model that depends on the whole past of an input which has lost some.
void guard_whole_past(Build& build);

// Refuses to change a built interval after a source has lost its lowest partition, if neither the
// partition key nor set_frontier() says what time that held. Called once the rows are compared.
void guard_lowest_partitions(Build& build);

// The source on whose account that guard would refuse to change one of these intervals, if any.
std::optional<Oid> suspected_of_purge(const Model& model, const RangeSet& intervals);

// Refuses to empty an interval for which a source has no partition, unless tracking saw that go.
// Such a gap opens when an old partition is attached again, and the ones after it are not.
void guard_partition_gaps(Build& build);

// Refuses to change an interval for which a full model, such as one of moving sums, has read below
// its own `since`.
void guard_hidden_margins(Build& build);

// For a source whose declared `since` has just risen. The declaration answers for the partitions
// that the source has lost so far, and so not for the next one. A reader that is locked finds
// this out at its next build.
void accept_lost_partitions(Oid source, Instant since);

} // namespace strata
