// When time alone could next change a query's result.
#pragma once

#include "core/calendar.h"
#include "shape/description.h"

namespace strata {

// The first such moment after `clock`, or an earlier one if it cannot be found cheaply: at worst
// the next microsecond. As the model's owner, under the active snapshot.
core::Instant next_change(const shape::Description& query, core::Instant clock);

// Whether a reading of the clock may have another value in any build, as now() has.
bool changes_constantly(const shape::ClockUses& uses, Node* reading);

} // namespace strata
