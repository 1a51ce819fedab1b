// The background workers of a database, and how a commit reaches them. run/worker.h says what they
// do.
//
// Each has a place in the roster (pg/roster.h). One that leaves sets an alarm for what is due next,
// and the sleeper (pg/sleeper.h) starts another then.
//
// One worker watches for changes. When it goes to work on a model, a spare one takes over the
// watch, so that a slow model holds up no other. There are never more workers than models with a
// lag.
//
// No call is lost. A caller has committed before it sets the flags of the workers that are there. A
// worker clears its flag before it looks at the catalog, and gives up its place only if the flag is
// still clear, under the lock that the caller takes. So either the worker looks again, or the
// caller finds no worker and starts one.
//
// No failure is lost either. A worker that dies leaves a note in its place, and calls another. The
// note keeps the model that it was working on from being tried again until it has been recorded.
#pragma once

#include "core/calendar.h"
#include "pg/guard.h"

namespace strata::pg::workers {

void define_setting();

// For callers.

// Comes before the commit, since it can raise an error. If the server has no shared memory to
// spare, it warns and returns false.
bool prepare_to_call();

// Has a worker look at the catalog, and starts one if none is free to. It raises no error and waits
// for nobody, so it can follow a commit. False if the database is left without any worker, and with
// no prospect of a turn.
bool summon(int lagging_models);

// Whether a worker has seen to this database since the server started, or is about to.
bool is_attended();

// For the worker.

// Takes the place that its caller reserved, and connects with the settings of the server and the
// database. False if the place has been given away.
bool join(Datum argument);

// Shows the worker as a process of this role, which may then cancel or terminate it as it may its
// own connections. It gives the worker no rights, and takes none away.
void answer_to(Oid role);

// Whether this worker is now the one that watches. If so, it has taken on the earlier calls, and
// wants a successor until it has looked and says otherwise.
bool try_to_watch();
bool is_called();

// Gives up the watch to work on a model, and sees to it that a spare worker can take the watch.
// False if the model is taken.
bool try_begin_work(Oid model, int lagging_models);
void end_work();

// Whether another worker has the model, or has died on it.
bool is_taken(Oid model);

// Whether some of the models would find no worker while this one waits.
bool is_last_resort(int lagging_models);

struct Death {
    Oid model; // InvalidOid if it was working on none
    int code;  // of its last error
    core::Instant began;
};

// Gives `record` the note of each worker of this database that has died, and then removes the note.
void collect_deaths(FunctionRef<void(const Death&)> record);

// All the workers of the database, and their successors, know of a model's rest.
void rest_until(Oid model, core::Instant until);
core::Instant end_of_rest(Oid model);

// Whether another database waits for a slot.
bool is_slot_wanted();

// Gives up the place, and has another worker started at `due`. It does not if that would leave the
// watch unexpectedly empty, or nobody to keep the time. Nor does it while a call is unanswered,
// unless `due_if_called` says how long that can wait.
bool try_to_leave(core::Instant due, std::optional<core::Instant> due_if_called = std::nullopt);

// Whether the worker's exit is to start another, as it does if a call is unanswered.
void want_successor(bool is_wanted);

} // namespace strata::pg::workers
