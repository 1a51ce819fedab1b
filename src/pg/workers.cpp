#include "pg/workers.h"

#include "pg/role_settings.h"
#include "pg/roster.h"
#include "pg/time.h"

extern "C" {
#include <access/parallel.h>
#include <postmaster/bgworker.h>
#include <storage/ipc.h>
#include <storage/proc.h>
#include <tcop/tcopprot.h>
#include <utils/backend_status.h>
#include <utils/guc.h>
#include <utils/timestamp.h>
}

namespace strata::pg::workers {
namespace {

bool has_warned_of_memory = false;

// In a worker.
Place* own_place = nullptr;
bool wants_successor = false;
int known_lagging_models = 1;
int last_error = ERRCODE_INTERNAL_ERROR;
emit_log_hook_type next_log_hook = nullptr;

// On in a worker, and so in the parallel workers of its queries.
bool is_in_worker = false;

bool has_model(const Place& place, Oid model) {
    return &place != own_place && place.database == MyDatabaseId && place.model == model;
}

bool does_another_watch() {
    return std::ranges::any_of(places(), [](const Place& place) {
        return &place != own_place && place.serves(MyDatabaseId) && place.duty == Duty::watching;
    });
}

void warn_of_no_slot() {
    ereport(
        WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
        errmsg("could not start a background worker to refresh the models that have a lag"),
        errdetail("No slot is free. The changes are kept, and each later commit tries again."),
        errhint(
            "Raise max_worker_processes, or CALL strata.run(). strata.freshness shows the delay."));
}

void note_last_error(ErrorData* error) {
    last_error = error->elevel >= ERROR ? error->sqlerrcode : last_error;
    if (next_log_hook != nullptr) {
        next_log_hook(error);
    }
}

// A worker that is terminated, or fails, must take neither a call nor its work with it. One that
// could not connect calls nobody, since its successor would fare no better.
void vacate_at_exit(int exit_code, Datum /*argument*/) {
    if (own_place == nullptr) {
        return;
    }
    const core::Instant now = GetCurrentTimestamp();
    const bool needs_successor = with_roster([&] {
        const Place left = std::exchange(*own_place, {});
        const bool is_needed = left.duty != Duty::starting &&
                               (left.is_called || left.duty == Duty::working || wants_successor);
        if (is_needed && exit_code != 0) {
            *own_place = {.duty = Duty::dead,
                          .database = left.database,
                          .model = left.model,
                          .last_error = last_error,
                          .since = left.model != InvalidOid ? left.since : now};
        }
        return is_needed;
    });
    own_place = nullptr;
    if (needs_successor) {
        summon(known_lagging_models);
    }
    wake_sleeper();
}

// A parallel worker connects as its leader did, which is as the bootstrap superuser. It then takes
// over the leader's settings, and so comes here.
void follow_leader(bool is_on, void* /*extra*/) {
    if (is_on && IsParallelWorker()) {
        answer_to(MyProc->lockGroupLeader->roleId);
    }
}

} // namespace

void define_setting() {
    call([] {
        DefineCustomBoolVariable("strata.in_worker",
                                 "Marks the processes of the background worker.", nullptr,
                                 &is_in_worker, false, PGC_SUSET,
                                 GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE,
                                 nullptr, follow_leader, nullptr);
    });
}

bool prepare_to_call() {
    if (roster == nullptr && attempt([] { call([] { attach_roster(); }); }) &&
        !std::exchange(has_warned_of_memory, true)) {
        warn(
            {.code = ERRCODE_OUT_OF_MEMORY,
             .message = "could not start a background worker to refresh the models that have a lag",
             .detail = "The server has no shared memory to spare. The changes are kept.",
             .hint = "Raise max_locks_per_transaction and restart the server. Until then, CALL "
                     "strata.run()."});
    }
    return roster != nullptr;
}

bool summon(int lagging_models) {
    const bool will_be_served = serve(MyDatabaseId, std::min(lagging_models, kMostInOneDatabase),
                                      false) != Service::doubtful;
    const bool had_warned =
        with_roster([&] { return std::exchange(roster->has_warned, !will_be_served); });
    if (!will_be_served && !had_warned) {
        warn_of_no_slot();
    }
    return will_be_served;
}

bool is_attended() {
    const core::Instant now = clock_now();
    return with_roster([&] {
        const auto alarm =
            roster->alarms != nullptr ? roster->alarms->find(MyDatabaseId) : std::nullopt;
        return (alarm && (alarm->due == core::kDistantFuture || has_sleeper(now))) ||
               std::ranges::any_of(places(),
                                   [](const Place& place) { return place.serves(MyDatabaseId); });
    });
}

// It connects as the bootstrap superuser, since a model's owner may be unable to log in.
bool join(Datum argument) {
    call([] {
        attach_roster();
        before_shmem_exit(vacate_at_exit, 0);
        next_log_hook = std::exchange(emit_log_hook, note_last_error);
    });
    own_place = with_roster([&]() -> Place* {
        for (Place& place : places()) {
            if (place.duty == Duty::starting && place.ticket == DatumGetUInt32(argument)) {
                place.latch = MyLatch;
                return &place;
            }
        }
        return nullptr;
    });
    if (own_place == nullptr) {
        return false;
    }
    connect_without_role_settings([] {
        pqsignal(SIGTERM, die);
        BackgroundWorkerUnblockSignals();
        BackgroundWorkerInitializeConnectionByOid(own_place->database, InvalidOid,
                                                  BGWORKER_BYPASS_ALLOWCONN);
    });
    call([] { SetConfigOption("strata.in_worker", "on", PGC_SUSET, PGC_S_SESSION); });
    return true;
}

void answer_to(Oid role) {
    MyProc->roleId = role;
    volatile PgBackendStatus* status = MyBEEntry;
    PGSTAT_BEGIN_WRITE_ACTIVITY(status);
    status->st_userid = role;
    PGSTAT_END_WRITE_ACTIVITY(status);
}

bool try_to_watch() {
    return with_roster([] {
        const Duty duty = does_another_watch() ? Duty::spare : Duty::watching;
        const bool has_call = own_place->is_called || own_place->duty != duty;
        wants_successor = duty == Duty::watching && (wants_successor || has_call);
        own_place->duty = duty;
        own_place->is_called = false;
        return duty == Duty::watching;
    });
}

bool is_called() {
    return with_roster([] { return own_place->is_called; });
}

bool try_begin_work(Oid model, int lagging_models) {
    known_lagging_models = lagging_models;
    const core::Instant now = clock_now();
    const bool has_begun = with_roster([&] {
        if (std::ranges::any_of(places(),
                                [&](const Place& place) { return has_model(place, model); })) {
            return false;
        }
        own_place->duty = Duty::working;
        own_place->model = model;
        own_place->since = now;
        return true;
    });
    if (has_begun && lagging_models > 1) {
        summon(lagging_models);
    }
    return has_begun;
}

// If another has taken over the watch, it must learn that the model is free again.
void end_work() {
    with_roster([] { return own_place->model = InvalidOid; });
    summon(1);
}

bool is_taken(Oid model) {
    return with_roster([&] {
        return std::ranges::any_of(places(),
                                   [&](const Place& place) { return has_model(place, model); });
    });
}

bool is_last_resort(int lagging_models) {
    return with_roster([&] {
        int working = 0;
        for (const Place& place : places()) {
            if (place.serves(MyDatabaseId) && place.duty != Duty::working) {
                return false;
            }
            working += place.serves(MyDatabaseId) ? 1 : 0;
        }
        return working < lagging_models;
    });
}

void collect_deaths(FunctionRef<void(const Death&)> record) {
    for (Place& place : places()) {
        const Place note = with_roster([&] { return place; });
        if (note.duty == Duty::dead && note.database == MyDatabaseId) {
            record({note.model, note.last_error, note.since});
            with_roster([&] {
                return place =
                           place.duty == Duty::dead && place.since == note.since ? Place{} : place;
            });
        }
    }
}

void rest_until(Oid model, core::Instant until) {
    with_roster([&] {
        if (roster->rests != nullptr) {
            roster->rests->set(MyDatabaseId, model, until);
        }
        return true;
    });
}

core::Instant end_of_rest(Oid model) {
    return with_roster([&] {
        return roster->rests != nullptr ? roster->rests->end_of(MyDatabaseId, model)
                                        : core::kDistantPast;
    });
}

bool is_slot_wanted() {
    return with_roster([] { return has_queue(); });
}

// If workers hold every slot, the sleeper can come only once one has left. A worker that gives way
// therefore relies on any other that is watching to start it.
bool try_to_leave(core::Instant due, std::optional<core::Instant> due_if_called) {
    start_sleeper();
    const core::Instant now = clock_now();
    const auto is_other_watcher = [](const Place& place) {
        return &place != own_place && place.duty == Duty::watching;
    };
    const auto hand_over = [&] {
        if (own_place->is_called && !due_if_called) {
            return false;
        }
        due = own_place->is_called ? std::min(due, *due_if_called) : due;
        const bool is_time_kept =
            has_sleeper(now) || (due_if_called && std::ranges::any_of(places(), is_other_watcher));
        const bool is_needed = due != core::kDistantFuture || due_if_called;
        const bool is_set = (is_time_kept || !is_needed) && roster->alarms != nullptr &&
                            roster->alarms->set({.database = MyDatabaseId, .due = due});
        return is_set || !is_needed;
    };
    const bool has_left = with_roster([&] {
        if (own_place->duty == Duty::watching ? !hand_over() : !does_another_watch()) {
            return false;
        }
        *std::exchange(own_place, nullptr) = {};
        return true;
    });
    if (has_left) {
        wake_sleeper();
    }
    return has_left;
}

void want_successor(bool is_wanted) {
    wants_successor = is_wanted;
}

} // namespace strata::pg::workers
