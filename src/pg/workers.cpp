#include "pg/workers.h"

#include <memory>
#include <span>

#include "pg/role_settings.h"
#include "pg/time.h"

extern "C" {
#include <access/parallel.h>
#include <postmaster/bgworker.h>
#include <storage/ipc.h>
#include <storage/latch.h>
#include <storage/lwlock.h>
#include <storage/proc.h>
#include <storage/shmem.h>
#include <storage/spin.h>
#include <tcop/tcopprot.h>
#include <utils/backend_status.h>
#include <utils/guc.h>
#include <utils/timestamp.h>
}

namespace strata::pg::workers {
namespace {

constexpr int kMostPlaces = 128;
constexpr int kMostInOneDatabase = 4;

// A worker that has not come in this time never will: the postmaster could not fork it.
constexpr core::Instant kTimeToStart = 10 * core::kSecond;

enum class Duty : std::uint8_t { none, starting, spare, watching, working, dead };

struct Place {
    Duty duty = Duty::none;
    bool is_called = false;
    Oid database = InvalidOid;
    Oid model = InvalidOid;
    union {
        uint32 ticket = 0; // while it is starting
        int last_error;    // once it is dead
    };
    core::Instant since = 0; // when it was reserved, or began its work
    Latch* latch = nullptr;  // null unless a process has the place

    bool serves(Oid id) const { return duty != Duty::none && duty != Duty::dead && database == id; }
};

// The places follow it. All is kept small, because a lock table that has overflowed leaves only
// scraps of the spare shared memory.
struct alignas(Place) Roster {
    slock_t lock;
    bool has_warned;
    uint32 last_ticket;
};

Roster* roster = nullptr;
bool has_warned_of_memory = false;

// In a worker.
Place* own_place = nullptr;
bool wants_successor = false;
int known_lagging_models = 1;
int last_error = ERRCODE_INTERNAL_ERROR;
emit_log_hook_type next_log_hook = nullptr;

// On in a worker, and so in the parallel workers of its queries.
bool is_in_worker = false;

// One more than can run, for a note of death beside the successor.
std::size_t place_count() {
    return std::clamp(max_worker_processes + 1, 1, kMostPlaces);
}

std::span<Place> places() {
    return {reinterpret_cast<Place*>(roster + 1), place_count()};
}

// The body must not call the backend.
auto with_roster(const auto& body) {
    SpinLockAcquire(&roster->lock);
    const auto result = body();
    SpinLockRelease(&roster->lock);
    return result;
}

bool has_model(const Place& place, Oid model) {
    return &place != own_place && place.database == MyDatabaseId && place.model == model;
}

bool does_another_watch() {
    return std::ranges::any_of(places(), [](const Place& place) {
        return &place != own_place && place.serves(MyDatabaseId) && place.duty == Duty::watching;
    });
}

// Guarded. The name has the version in it, since a library can be replaced without a restart, and
// the roster of the old one stays in shared memory.
void attach_roster() {
    bool is_found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    roster = static_cast<Roster*>(ShmemInitStruct("pg_strata workers " STRATA_VERSION,
                                                  sizeof(Roster) + place_count() * sizeof(Place),
                                                  &is_found));
    if (!is_found) {
        *roster = {};
        SpinLockInit(&roster->lock);
        std::ranges::uninitialized_fill(places(), Place{});
    }
    LWLockRelease(AddinShmemInitLock);
}

bool start_process(uint32 ticket) {
    BackgroundWorker worker{};
    worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
    worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
    worker.bgw_restart_time = BGW_NEVER_RESTART;
    worker.bgw_main_arg = UInt32GetDatum(ticket);
    strlcpy(worker.bgw_library_name, "$libdir/pg_strata", sizeof(worker.bgw_library_name));
    strlcpy(worker.bgw_function_name, "strata_worker_main", sizeof(worker.bgw_function_name));
    strlcpy(worker.bgw_name, "pg_strata worker", sizeof(worker.bgw_name));
    strlcpy(worker.bgw_type, "pg_strata worker", sizeof(worker.bgw_type));
    return RegisterDynamicBackgroundWorker(&worker, nullptr);
}

void warn_of_no_slot() {
    ereport(
        WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
        errmsg("could not start a background worker to refresh the models that have a lag"),
        errdetail("No slot is free. The changes are kept, and each later commit tries again."),
        errhint(
            "Raise max_worker_processes, or CALL strata.run(). strata.freshness shows the delay."));
}

// What a call has found, and done.
struct Summons {
    int present = 0;
    Latch* to_wake = nullptr;
    Place* reserved = nullptr;
    uint32 ticket = 0;
};

Summons flag_or_reserve(int most_workers, core::Instant now) {
    Summons summons;
    Place* vacant = nullptr;
    bool is_any_free = false;
    for (Place& place : places()) {
        if (place.duty == Duty::starting && place.latch == nullptr &&
            now - place.since > kTimeToStart) {
            place = {};
        }
        // A note of death is overwritten only for want of another place, the oldest first. Nobody
        // collects it if its database has been dropped.
        if (place.duty == Duty::none || place.duty == Duty::dead) {
            vacant = vacant == nullptr || place.since < vacant->since ? &place : vacant;
        } else if (place.database == MyDatabaseId) {
            ++summons.present;
            is_any_free |= place.duty != Duty::working;
            if (!std::exchange(place.is_called, true) && place.duty == Duty::watching) {
                summons.to_wake = place.latch;
            }
        }
    }
    if (!is_any_free && summons.present < most_workers && vacant != nullptr) {
        summons.reserved = vacant;
        summons.ticket = ++roster->last_ticket;
        *vacant = {.duty = Duty::starting,
                   .database = MyDatabaseId,
                   .ticket = summons.ticket,
                   .since = now};
    }
    return summons;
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
    const core::Instant now = GetCurrentTimestamp();
    const Summons summons = with_roster(
        [&] { return flag_or_reserve(std::min(lagging_models, kMostInOneDatabase), now); });
    if (summons.to_wake != nullptr) {
        SetLatch(summons.to_wake);
    }
    if (summons.reserved == nullptr && summons.present > 0) {
        return true;
    }
    const bool has_started = summons.reserved != nullptr && start_process(summons.ticket);
    const bool is_served = has_started || summons.present > 0;
    const bool had_warned = with_roster([&] {
        if (!has_started && summons.reserved != nullptr &&
            summons.reserved->duty == Duty::starting &&
            summons.reserved->ticket == summons.ticket) {
            *summons.reserved = {};
        }
        return std::exchange(roster->has_warned,
                             !has_started && (roster->has_warned || !is_served));
    });
    if (!is_served && !had_warned) {
        warn_of_no_slot();
    }
    return is_served;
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

bool try_to_leave() {
    return with_roster([] {
        if (own_place->duty == Duty::watching ? own_place->is_called : !does_another_watch()) {
            return false;
        }
        *std::exchange(own_place, nullptr) = {};
        return true;
    });
}

void want_successor(bool is_wanted) {
    wants_successor = is_wanted;
}

} // namespace strata::pg::workers
