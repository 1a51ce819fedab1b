// What a build would find a joined change to reach, for those who only look.
#pragma once

#include "model/model.h"

namespace strata {

// Takes from the ledger's refined intervals those that a joined change turns out not to reach, as
// a build would. Writes nothing.
void dismiss_unreached(Model& model, SnapshotMode snapshot);

} // namespace strata
