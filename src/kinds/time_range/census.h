// Counts a table's oldest rows, for the census of core/purge.h. To be called as the model's owner.
#pragma once

#include "model/input_mapping.h"
#include "pg/partitioning.h"

namespace strata {

// The end of the first day of a table whose oldest row has this time.
core::TimeKey day_end(const core::Grid& grid, const InputMapping& mapping, core::TimeKey oldest);

std::int64_t count_rows(const catalog::Input& timed, pg::Keys times);

// Of the rows from `first` on. Empty if the owner may not read the time column.
core::Census take_census(const catalog::Input& timed, const core::Grid& grid,
                         const InputMapping& mapping, core::TimeKey first,
                         const core::Census& earlier);

} // namespace strata
