// What the background workers, the sleeper and their callers share: a place for each worker, and an
// alarm for each database that has none. Only pg/workers.cpp and pg/sleeper.cpp include this.
//
// It comes out of the server's spare shared memory on first use, as pg_prewarm's does, so nothing
// need be preloaded.
#pragma once

#include <span>

#include "core/alarms.h"
#include "pg/guard.h"

extern "C" {
#include <storage/latch.h>
#include <storage/spin.h>
}

namespace strata::pg::workers {

constexpr int kMostInOneDatabase = 4;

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

    bool is_live() const { return duty != Duty::none && duty != Duty::dead; }
    bool serves(Oid id) const { return is_live() && database == id; }
};

// The places follow it. All is kept small, because a lock table that has overflowed leaves only
// scraps of the spare shared memory.
struct alignas(Place) Roster {
    slock_t lock;
    bool has_warned;
    uint32 last_ticket;
    core::Alarms* alarms; // these two are null if there was no room for them
    core::Rests* rests;
    Latch* sleeper;
    core::Instant sleeper_started; // while it has yet to come
};

extern Roster* roster;
extern bool is_preloaded;

// Guarded.
void attach_roster();

// The body must not call the backend.
auto with_roster(const auto& body) {
    SpinLockAcquire(&roster->lock);
    const auto result = body();
    SpinLockRelease(&roster->lock);
    return result;
}

// These are for such a body.

std::span<Place> places();
bool has_sleeper(core::Instant now);
bool has_queue();

// The rest raise no error, and wait for nobody.

enum class Service : std::uint8_t {
    given,
    queued,  // the sleeper will start a worker in the database's turn
    doubtful // there is no sleeper, or the database has waited for long already
};

// Has a worker of the database look at the catalog, and starts one if none is free to. If the
// database is left without any, it joins the queue for a slot. Only the sleeper goes before that
// queue.
Service serve(Oid database, int most_workers, bool is_sleeper);

// Starts the sleeper, unless it is there or no slot is free. It also registers it for preloading.
void start_sleeper();

void wake_sleeper();

} // namespace strata::pg::workers
