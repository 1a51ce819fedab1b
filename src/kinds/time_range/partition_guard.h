// Guards against a source's loss of partitions that no frontier accounts for. Such a loss may empty
// no interval, or not the oldest, and so pass the purge guard.
#pragma once

#include "kinds/kind.h"

namespace strata {

// Whether the source, at any level, lacks the lowest partition that the last build recorded.
bool has_lost_a_lowest_partition(const Model& model, Oid source);

// Refuses to change a built interval after a source has lost its lowest partition, if neither the
// partition key nor set_frontier() says what time that held. Called once the rows are compared.
void guard_lowest_partitions(Build& build);

// The source on whose account that guard would refuse to change one of these intervals, if any.
std::optional<Oid> suspected_of_purge(const Model& model, const RangeSet& intervals);

// Refuses to empty an interval for which a source has no partition, unless tracking saw that go.
// Such a gap opens when an old partition is attached again, and the ones after it are not.
void guard_partition_gaps(Build& build);

// For a source whose declared `since` has just risen. The declaration answers for the partitions
// that the source has lost so far, and so not for the next one. A reader that is locked finds
// this out at its next build.
void accept_lost_partitions(Oid source, Instant since);

} // namespace strata
