// The state of each interval, and a picture of them that fits on a line.
#pragma once

#include <string>
#include <string_view>

#include "core/ledger.h"

namespace strata::core {

// In rising order of how much it matters to whoever is looking.
enum class IntervalState { built, sealed, unavailable, owed, failed };

std::string_view name_of(IntervalState state);

// Every interval that is built or owed, and the gaps between them that can never be filled.
RangeMap<IntervalState> interval_states(const Ledger& ledger, const Debt& debt,
                                        const RangeSet& uncovered);

// Oldest first: '#' built, '=' sealed, '_' unavailable, '.' owed, '!' failed. Where a character
// stands for several intervals it shows the one that matters most.
std::string draw_timeline(const RangeMap<IntervalState>& states, int width);

} // namespace strata::core
