// The one process of the server that waits for the databases' alarms (core/alarms.h), and starts a
// worker when one is due. It is connected to no database.
//
// It comes with the first worker, and leaves once there is neither a worker nor an alarm. If the
// library is preloaded it is always there, and begins by waking every database once.
#pragma once

namespace strata::pg::workers {

// For _PG_init.
void register_sleeper_if_preloaded();

// The life of the process.
void run_sleeper();

} // namespace strata::pg::workers
