#include "pg/roster.h"

#include <memory>

extern "C" {
#include <postmaster/bgworker.h>
#include <storage/lwlock.h>
#include <storage/shmem.h>
#include <utils/timestamp.h>
}

namespace strata::pg::workers {

Roster* roster = nullptr;
bool is_preloaded = false;

namespace {

constexpr int kMostPlaces = 128;

// A process that has not come in this time never will: the postmaster could not fork it.
constexpr core::Instant kTimeToStart = 10 * core::kSecond;

// A longer wait for a slot is worth a warning.
constexpr core::Instant kPatience = 10 * core::kSecond;

// One more than can run, for a note of death beside the successor.
std::size_t place_count() {
    return std::clamp(max_worker_processes + 1, 1, kMostPlaces);
}

BackgroundWorker describe_process(const char* name, const char* function) {
    BackgroundWorker process{};
    process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
    process.bgw_start_time = BgWorkerStart_RecoveryFinished;
    process.bgw_restart_time = BGW_NEVER_RESTART;
    strlcpy(process.bgw_library_name, "$libdir/pg_strata", sizeof(process.bgw_library_name));
    strlcpy(process.bgw_function_name, function, sizeof(process.bgw_function_name));
    strlcpy(process.bgw_name, name, sizeof(process.bgw_name));
    strlcpy(process.bgw_type, name, sizeof(process.bgw_type));
    return process;
}

bool start_worker(uint32 ticket) {
    BackgroundWorker process = describe_process("pg_strata worker", "strata_worker_main");
    process.bgw_main_arg = UInt32GetDatum(ticket);
    return RegisterDynamicBackgroundWorker(&process, nullptr);
}

// What a call has found, and done.
struct Summons {
    int present = 0;
    Latch* to_wake = nullptr;
    Place* reserved = nullptr;
    uint32 ticket = 0;
    core::Instant waiting_since;
};

// A worker that is called looks at all that is due, so the database's alarm has then served.
Summons flag_or_reserve(Oid database, int most_workers, bool is_sleeper, core::Instant now) {
    const auto alarm = roster->alarms != nullptr ? roster->alarms->take(database) : std::nullopt;
    Summons summons{.waiting_since = alarm ? std::min(alarm->due, now) : now};
    Place* vacant = nullptr;
    bool is_any_free = false;
    for (Place& place : places()) {
        if (place.duty == Duty::starting && place.latch == nullptr &&
            now - place.since > kTimeToStart) {
            place = {};
        }
        // A note of death is overwritten only for want of another place, the oldest first. Nobody
        // collects it if its database has been dropped.
        if (!place.is_live()) {
            vacant = vacant == nullptr || place.since < vacant->since ? &place : vacant;
        } else if (place.database == database) {
            ++summons.present;
            is_any_free |= place.duty != Duty::working;
            if (!std::exchange(place.is_called, true) && place.duty == Duty::watching) {
                summons.to_wake = place.latch;
            }
        }
    }
    const bool is_its_turn = is_sleeper || !has_queue() || !has_sleeper(now);
    if (!is_any_free && summons.present < most_workers && vacant != nullptr && is_its_turn) {
        summons.reserved = vacant;
        summons.ticket = ++roster->last_ticket;
        *vacant = {
            .duty = Duty::starting, .database = database, .ticket = summons.ticket, .since = now};
    }
    return summons;
}

// So that they see the queue.
void wake_workers() {
    for (const Place& place : places()) {
        if (Latch* latch = with_roster([&] { return place.latch; })) {
            SetLatch(latch);
        }
    }
}

} // namespace

// The name has the version in it, since a library can be replaced without a restart, and the roster
// of the old one stays in shared memory.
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
        if (void* room = ShmemAllocNoError(sizeof(core::Alarms))) {
            roster->alarms = new (room) core::Alarms;
        }
        if (void* room = ShmemAllocNoError(sizeof(core::Rests))) {
            roster->rests = new (room) core::Rests;
        }
    }
    LWLockRelease(AddinShmemInitLock);
}

std::span<Place> places() {
    return {reinterpret_cast<Place*>(roster + 1), place_count()};
}

bool has_sleeper(core::Instant now) {
    return is_preloaded || roster->sleeper != nullptr ||
           now - roster->sleeper_started < kTimeToStart;
}

bool has_queue() {
    return roster->alarms != nullptr && roster->alarms->has_queue();
}

Service serve(Oid database, int most_workers, bool is_sleeper) {
    const core::Instant now = GetCurrentTimestamp();
    const Summons summons =
        with_roster([&] { return flag_or_reserve(database, most_workers, is_sleeper, now); });
    if (summons.to_wake != nullptr) {
        SetLatch(summons.to_wake);
    }
    if (summons.reserved == nullptr && summons.present > 0) {
        return Service::given;
    }
    if (summons.reserved != nullptr && start_worker(summons.ticket)) {
        start_sleeper();
        return Service::given;
    }
    const bool is_queued = with_roster([&] {
        if (summons.reserved != nullptr && summons.reserved->duty == Duty::starting &&
            summons.reserved->ticket == summons.ticket) {
            *summons.reserved = {};
        }
        return summons.present == 0 && roster->alarms != nullptr &&
               roster->alarms->set({database, true, summons.waiting_since});
    });
    if (is_queued && summons.reserved != nullptr) {
        wake_workers();
    }
    if (is_queued && !is_sleeper) {
        wake_sleeper();
    }
    if (summons.present > 0) {
        return Service::given;
    }
    return is_queued && now - summons.waiting_since < kPatience &&
                   with_roster([&] { return has_sleeper(now); })
               ? Service::queued
               : Service::doubtful;
}

void start_sleeper() {
    BackgroundWorker process = describe_process("pg_strata sleeper", "strata_sleeper_main");
    if (process_shared_preload_libraries_in_progress) {
        is_preloaded = true;
        process.bgw_restart_time = 1;
        RegisterBackgroundWorker(&process);
        return;
    }
    const core::Instant now = GetCurrentTimestamp();
    const bool is_wanted = with_roster([&] {
        const bool is_missing = roster->alarms != nullptr && !has_sleeper(now);
        roster->sleeper_started = is_missing ? now : roster->sleeper_started;
        return is_missing;
    });
    if (is_wanted && !RegisterDynamicBackgroundWorker(&process, nullptr)) {
        with_roster([] { return roster->sleeper_started = 0; });
    }
}

void wake_sleeper() {
    if (Latch* latch = with_roster([] { return roster->sleeper; })) {
        SetLatch(latch);
    }
}

} // namespace strata::pg::workers
