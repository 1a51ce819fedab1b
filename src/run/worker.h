// The background worker that keeps the models with a lag fresh.
//
// A commit that logs a change calls it (catalog/lags.h), and starts it if need be (pg/workers.h).
// It looks at every such model, refreshes the one that is most overdue as `run` would, and looks
// again. All that it knows comes from the catalog, so it can be ended at any moment.
//
// It sleeps outside any transaction, and so holds back neither vacuum nor a cursor's floor. It
// leaves when it has been idle for a while, and at once when a command needs the database to
// itself.
#pragma once

#include "pg/guard.h"

namespace strata {

void define_worker_settings();

// The life of the process. An error that belongs to no model ends it.
void run_worker(Datum argument);

} // namespace strata
