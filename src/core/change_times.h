// For each interval, the time of the oldest change that a model does not reflect yet.
#pragma once

#include "core/calendar.h"
#include "core/ranges.h"

namespace strata::core {

using ChangeTimes = RangeMap<Instant>;

// An interval that has an earlier time keeps it.
void note_time(ChangeTimes& times, const RangeSet& intervals, Instant time);
void note_times(ChangeTimes& times, const ChangeTimes& more);

// The earliest time of each interval, among entries that may overlap; then coarsened.
ChangeTimes earliest_times(std::vector<ChangeTimes::Entry> entries, std::size_t most_entries);

// kDistantFuture if none of the intervals has a time.
Instant earliest(const ChangeTimes& times, const RangeSet& intervals);

// Joins neighbouring entries, under the earlier of their times, until there are at most so many.
void coarsen(ChangeTimes& times, std::size_t most_entries);

} // namespace strata::core
