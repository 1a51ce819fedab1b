// The background worker that keeps the models with a lag fresh.
//
// A commit that logs a change calls it (catalog/lags.h), and starts it if need be (pg/workers.h).
// It looks at every such model (run/backlog.h), refreshes those that are due as `run` would, and
// looks again. Time alone makes a model due too. All that it knows comes from the catalog, so it
// can be ended at any moment.
//
// It owns its failures. An error, a cancel, and even its own end during a refresh are recorded
// against the model (run/failures.h). That model is then due again after a pause (core/lag.h), and
// the others go on.
//
// It sleeps outside any transaction, and so holds back neither vacuum nor a cursor's floor. It
// leaves when it has been idle for a while or has had its turn (core/alarms.h), and at once when a
// command needs the database to itself.
#pragma once

#include "pg/guard.h"

namespace strata {

void define_worker_settings();

// The life of the process.
void run_worker(Datum argument);

} // namespace strata
