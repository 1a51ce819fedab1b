// The background workers of a database, and how a commit reaches them. run/worker.h says what they
// do.
//
// Each has a place in a small array in shared memory. That comes out of the server's spare shared
// memory on first use, as pg_prewarm's does, so nothing need be preloaded.
//
// One worker watches for changes. When it goes to work on a model, a spare one takes over the
// watch, so that a slow model holds up no other. There are never more workers than models with a
// lag.
//
// No call is lost. A caller has committed before it sets the flags of the workers that are there. A
// worker clears its flag before it looks at the catalog, and gives up its place only if the flag is
// still clear, under the lock that the caller takes. So either the worker looks again, or the
// caller finds no worker and starts one.
#pragma once

#include "pg/guard.h"

namespace strata::pg::workers {

// For callers.

// Comes before the commit, since it can raise an error. False if the server has no memory to spare.
bool prepare_to_call();

// Has a worker look at the catalog, and starts one if none is free to. It raises no error and waits
// for nobody, so it can follow a commit. False if the database is left without any worker.
bool summon(int lagging_models);

// For the worker.

// Takes the place that its caller reserved, and connects. False if the place has been given away.
bool join(Datum argument);

// Shows the worker as a process of this role, which may then cancel or terminate it as it may its
// own connections. It gives the worker no rights, and takes none away.
void answer_to(Oid role);

// Whether this worker is now the one that watches. If so, earlier calls count as answered.
bool try_to_watch();
bool is_called();

// Gives up the watch to work on a model, and sees to it that a spare worker can take it.
void begin_work(Oid model, int lagging_models);
void end_work();
bool is_worked_on(Oid model);

// Gives up the place, unless that would leave a call unanswered or the watch unexpectedly empty.
bool try_to_leave();

// Has the worker's exit start another, as it does if a call is unanswered.
void ask_for_successor();

} // namespace strata::pg::workers
