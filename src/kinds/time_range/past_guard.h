// Guards for models whose intervals depend on earlier times than their margins say, such as running
// totals. When an input loses its oldest rows, intervals that no frontier seals would change.
#pragma once

#include "kinds/kind.h"

namespace strata {

// Refuses any build of a model that depends on the whole past of an input which has lost some.
// Records how far back each such input goes.
void guard_whole_past(Build& build);

// Refuses to change an interval for which a full model, such as one of moving sums, has read below
// its own `since`.
void guard_hidden_margins(Build& build);

} // namespace strata
