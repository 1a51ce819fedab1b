#include "pg/workers.h"

#include <span>

#include "pg/time.h"

extern "C" {
#include <postmaster/bgworker.h>
#include <storage/ipc.h>
#include <storage/latch.h>
#include <storage/lwlock.h>
#include <storage/proc.h>
#include <storage/shmem.h>
#include <storage/spin.h>
#include <tcop/tcopprot.h>
#include <utils/backend_status.h>
#include <utils/timestamp.h>
}

namespace strata::pg::workers {
namespace {

constexpr int kMostPlaces = 128;
constexpr int kMostInOneDatabase = 4;

// A worker that has not come in this time never will: the postmaster could not fork it.
constexpr core::Instant kTimeToStart = 10 * core::kSecond;

enum class Duty { none, starting, spare, watching, working };

struct Place {
    Duty duty;
    bool is_called;
    Oid database;
    Oid model;
    uint32 ticket;
    core::Instant reserved_at;
    Latch* latch; // null until the worker has come

    bool serves(Oid id) const { return duty != Duty::none && database == id; }
};

struct Roster {
    slock_t lock;
    bool has_warned;
    uint32 last_ticket;
    Place places[kMostPlaces];
};

Roster* roster = nullptr;

// In a worker.
Place* own_place = nullptr;
bool wants_successor = false;

std::span<Place> places() {
    return {roster->places,
            static_cast<std::size_t>(std::clamp(max_worker_processes, 1, kMostPlaces))};
}

// The body must not call the backend.
auto with_roster(const auto& body) {
    SpinLockAcquire(&roster->lock);
    const auto result = body();
    SpinLockRelease(&roster->lock);
    return result;
}

bool does_another_watch() {
    return std::ranges::any_of(places(), [](const Place& place) {
        return &place != own_place && place.serves(MyDatabaseId) && place.duty == Duty::watching;
    });
}

// Guarded.
void attach_roster() {
    bool is_found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    auto* shared =
        static_cast<Roster*>(ShmemInitStruct("pg_strata workers", sizeof(Roster), &is_found));
    if (!is_found) {
        *shared = {};
        SpinLockInit(&shared->lock);
    }
    LWLockRelease(AddinShmemInitLock);
    roster = shared;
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
        if (place.latch == nullptr && now - place.reserved_at > kTimeToStart) {
            place.duty = Duty::none;
        }
        if (place.duty == Duty::none) {
            vacant = &place;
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
        *vacant = {Duty::starting, false, MyDatabaseId, InvalidOid, summons.ticket, now, nullptr};
    }
    return summons;
}

// A worker that is terminated, or fails, must not take a call with it.
void vacate_at_exit(int /*code*/, Datum /*argument*/) {
    if (own_place == nullptr) {
        return;
    }
    const Place left = with_roster([] { return std::exchange(*own_place, {}); });
    own_place = nullptr;
    if (left.duty != Duty::starting && (left.is_called || wants_successor)) {
        summon(1);
    }
}

} // namespace

bool prepare_to_call() {
    return roster != nullptr || !attempt([] { call([] { attach_roster(); }); });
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
    call([] {
        pqsignal(SIGTERM, die);
        BackgroundWorkerUnblockSignals();
        BackgroundWorkerInitializeConnectionByOid(own_place->database, InvalidOid,
                                                  BGWORKER_BYPASS_ALLOWCONN);
    });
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
        own_place->duty = does_another_watch() ? Duty::spare : Duty::watching;
        own_place->is_called = false;
        return own_place->duty == Duty::watching;
    });
}

bool is_called() {
    return with_roster([] { return own_place->is_called; });
}

void begin_work(Oid model, int lagging_models) {
    with_roster([&] {
        own_place->duty = Duty::working;
        return own_place->model = model;
    });
    if (lagging_models > 1) {
        summon(lagging_models);
    }
}

// If another has taken over the watch, it must learn that the model is free again.
void end_work() {
    with_roster([] {
        own_place->duty = Duty::spare;
        return own_place->model = InvalidOid;
    });
    summon(1);
}

bool is_worked_on(Oid model) {
    return with_roster([&] {
        return std::ranges::any_of(places(), [&](const Place& place) {
            return place.serves(MyDatabaseId) && place.model == model;
        });
    });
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

void ask_for_successor() {
    wants_successor = true;
}

} // namespace strata::pg::workers
