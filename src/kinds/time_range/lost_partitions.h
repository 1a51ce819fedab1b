// What a table's partitions tell of the old rows that it has lost.
#pragma once

#include "model/input_mapping.h"

namespace strata {

// The table, and those below it whose lowest partition may hold its oldest rows.
std::vector<Oid> range_levels(Oid table);

// Whether the table has lost the lowest partition that is on record. Records the present one.
bool has_lost_partition(core::Holding& holding);

// The intervals that lie wholly between two partitions of a table that is cut by time. Such a gap
// opens when an old partition is attached again, and the ones after it are not.
RangeSet in_partition_gaps(Oid table, const InputMapping& mapping);

} // namespace strata
