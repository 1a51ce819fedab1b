#include "pg/sleeper.h"

#include "pg/roster.h"
#include "pg/session.h"
#include "pg/time.h"

extern "C" {
#include <access/heapam.h>
#include <access/table.h>
#include <access/tableam.h>
#include <catalog/pg_database.h>
#include <postmaster/bgworker.h>
#include <storage/ipc.h>
#include <tcop/tcopprot.h>
}

namespace strata::pg::workers {
namespace {

// A sleep is timed by a clock that does not follow when the system's is set.
constexpr std::int64_t kLongestWait = core::kMinute;

// Each database, and whether users work in it.
std::map<Oid, bool> list_databases() {
    std::map<Oid, bool> databases;
    with_own_transaction([&] {
        call([&] {
            Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
            TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
            while (HeapTuple row = heap_getnext(scan, ForwardScanDirection)) {
                const auto* database = reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
                databases[database->oid] = database->datallowconn && !database->datistemplate;
            }
            table_endscan(scan);
            table_close(catalog, AccessShareLock);
        });
    });
    return databases;
}

// One that is terminated must not take the alarms with it.
void hand_over_at_exit(int /*exit_code*/, Datum /*argument*/) {
    const bool was_on_duty = with_roster([] {
        const bool is_own = roster->sleeper == MyLatch;
        roster->sleeper = is_own ? nullptr : roster->sleeper;
        return is_own;
    });
    if (was_on_duty) {
        start_sleeper();
    }
}

bool take_duty() {
    return with_roster([] {
        const bool is_vacant = roster->sleeper == nullptr && roster->alarms != nullptr;
        roster->sleeper = is_vacant ? MyLatch : roster->sleeper;
        roster->sleeper_started = 0;
        return is_vacant;
    });
}

bool try_to_retire() {
    return with_roster([] {
        const bool is_needed = is_preloaded || roster->alarms->first() ||
                               std::ranges::any_of(places(), &Place::is_live);
        roster->sleeper = is_needed ? roster->sleeper : nullptr;
        return !is_needed;
    });
}

// Returns how long to wait before the next.
std::int64_t ring(const core::Alarm& alarm, core::Instant now) {
    if (!list_databases().contains(alarm.database)) {
        with_roster([&] { return roster->alarms->take(alarm.database); });
        return 0;
    }
    return serve(alarm.database, kMostInOneDatabase, true) == Service::given
               ? 0
               : core::pause_for_slot(now - alarm.due);
}

} // namespace

void register_sleeper_if_preloaded() {
    if (process_shared_preload_libraries_in_progress) {
        call([] { start_sleeper(); });
    }
}

void run_sleeper() {
    call([] {
        pqsignal(SIGTERM, die);
        BackgroundWorkerUnblockSignals();
        BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
        attach_roster();
        before_shmem_exit(hand_over_at_exit, 0);
    });
    if (!take_duty()) {
        return;
    }

    // There may be more of them than there is room for alarms.
    std::map<Oid, bool> unvisited = is_preloaded ? list_databases() : std::map<Oid, bool>();
    while (!try_to_retire()) {
        const core::Instant now = clock_now();
        std::erase_if(unvisited, [&](const auto& database) {
            return !database.second || with_roster([&] {
                return roster->alarms->set({.database = database.first, .due = now});
            });
        });
        const std::optional<core::Alarm> first =
            with_roster([] { return roster->alarms->first(); });
        const std::int64_t wait = !first             ? kLongestWait
                                  : first->due > now ? std::min(first->due - now, kLongestWait)
                                                     : ring(*first, now);
        pause(static_cast<int>((wait + 999) / 1000));
    }
}

} // namespace strata::pg::workers
