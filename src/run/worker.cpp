#include "run/worker.h"

#include "catalog/lags.h"
#include "core/lag.h"
#include "pg/relation.h"
#include "pg/wait_point.h"
#include "pg/workers.h"
#include "run/backlog.h"
#include "run/run.h"

extern "C" {
#include <catalog/pg_database.h>
#include <catalog/pg_extension.h>
#include <commands/extension.h>
#include <pgstat.h>
#include <postmaster/interrupt.h>
#include <storage/lock.h>
#include <utils/guc.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

int worker_idle_ms = 10'000;

constexpr std::int64_t kMillisecond = core::kSecond / 1000;

// How long a slow model can keep the watch empty.
constexpr int kSpareSleepMs = 100;

// These locks outlast commits, and are never waited for.
bool try_session_lock(const LOCKTAG& tag, LOCKMODE mode, pg::Body body) {
    if (pg::call([&] { return LockAcquire(&tag, mode, true, true); }) == LOCKACQUIRE_NOT_AVAIL) {
        return false;
    }
    body();
    pg::call([&] { LockRelease(&tag, mode, true); });
    return true;
}

// DROP DATABASE, or a command that copies, renames or moves it, locks the database and then waits a
// few seconds for everybody to leave.
bool is_database_wanted() {
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
    return !try_session_lock(tag, RowExclusiveLock, [] {});
}

// DROP EXTENSION takes this lock before any on the extension's tables, which it would otherwise
// take in another order than a refresh does.
void unless_being_dropped(Oid extension, pg::Body body) {
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, ExtensionRelationId, extension, 0);
    try_session_lock(tag, AccessShareLock, body);
}

Oid find_extension() {
    return pg::call([] { return get_extension_oid("pg_strata", true); });
}

Oid find_database_owner() {
    return pg::call([] {
        return GetSysCacheOid1(DATABASEOID, Anum_pg_database_datdba,
                               ObjectIdGetDatum(MyDatabaseId));
    });
}

// Guarded.
void set_for_session(const char* name, const char* value) {
    SetConfigOption(name, value, PGC_SUSET, PGC_S_SESSION);
}

// So that nothing which runs in the worker has more rights than it would in its owner's own
// connection, not even through session_user.
void become(Oid owner) {
    if (GetSessionUserId() != owner || GetUserId() != owner) {
        pg::with_own_transaction([&] {
            const std::string name = pg::role_name(owner);
            pg::call([&] {
                set_for_session("session_authorization", name.c_str());
                set_for_session("role", "none");
            });
        });
    }
}

class Worker {
public:
    void run() {
        pg::call([] {
            set_for_session("default_transaction_isolation", "read committed");
            set_for_session("default_transaction_read_only", "off");
            set_for_session("search_path", "pg_catalog, pg_temp");
            pgstat_report_appname("pg_strata worker");
            pgstat_report_activity(STATE_IDLE, "");
        });
        pg::with_own_transaction([&] {
            answer_to_database_owner();
            extension_ = find_extension();
        });
        while (step()) {
            pg::call([] {
                if (ConfigReloadPending != 0) {
                    ConfigReloadPending = 0;
                    ProcessConfigFile(PGC_SIGHUP);
                }
                // Autovacuum goes by these counts.
                pgstat_report_stat(false);
            });
        }
    }

private:
    // A refresh that is due.
    struct Job {
        Oid model = InvalidOid;
        Oid owner = InvalidOid;
        std::string name{};
        Backlog backlog{};
    };

    // So that DROP DATABASE ... WITH (FORCE) needs no superuser.
    void answer_to_database_owner() {
        database_owner_ = find_database_owner();
        pg::workers::answer_to(database_owner_);
    }

    // False if it is time to leave.
    bool step() {
        if (!pg::workers::try_to_watch()) {
            pg::pause(kSpareSleepMs);
            return !is_idle() || !pg::workers::try_to_leave();
        }
        if (is_database_wanted()) {
            // A successor waits for the command's lock before it connects.
            if (findings_.next_due != core::kDistantFuture || findings_.has_prepared) {
                pg::workers::ask_for_successor();
            }
            return false;
        }
        findings_ = {.began = pg::clock_now(), .ended = pg::clock_now()};
        bool is_installed = true;
        std::optional<Job> job;
        unless_being_dropped(extension_, [&] {
            // Another extension of the same name may be one that a restore is still filling.
            pg::with_own_transaction([&] {
                answer_to_database_owner();
                is_installed = find_extension() == extension_;
                job = is_installed ? look() : std::nullopt;
            });
            if (job) {
                work(*job);
            }
        });
        return is_installed && (job || rest());
    }

    // The prepared transactions are listed first, so that one which is missing is seen committed.
    std::optional<Job> look() {
        const std::vector<pg::OpenTransaction> open = pg::open_transactions();
        const std::vector<Oid> models = catalog::lagging_models();
        lagging_ = static_cast<int>(models.size());
        findings_.has_prepared =
            !models.empty() && std::ranges::any_of(open, &pg::OpenTransaction::is_prepared);

        Assessor assessor(findings_.began, SnapshotMode::latest, open, IfLocked::peek);
        std::optional<Job> first;
        for (const Oid relid : models) {
            // A model that cannot be assessed is left for a tick to report.
            Job job{.model = relid, .owner = pg::owner_of(relid)};
            if (job.owner == InvalidOid || pg::workers::is_worked_on(relid) ||
                try_step([&] { pg::as_role(job.owner, {}, [&] { weigh(assessor, job); }); })) {
                continue;
            }
            if (const Instant due = stalls_.postponed(relid, job.backlog.due);
                due < findings_.next_due) {
                findings_.next_due = due;
                first = std::move(job);
            }
        }
        findings_.ended = pg::clock_now();
        return findings_.next_due <= findings_.began ? first : std::nullopt;
    }

    void weigh(Assessor& assessor, Job& job) {
        const Model& model = assessor.of(job.model).model;
        if (!model.definition.lag || model.definition.paused) {
            return;
        }
        job.name = model.name();
        job.backlog = backlog_of(assessor, model);
        findings_.soonest_new_due =
            std::min(findings_.soonest_new_due,
                     core::advance(findings_.began, model.zone(), *model.definition.lag));
    }

    void work(const Job& job) {
        pg::workers::begin_work(job.model, lagging_);
        become(job.owner);
        pg::workers::answer_to(job.owner);
        const std::string activity = fmt("refresh model \"{}\"", job.name);
        std::vector<RunError> errors;
        pg::with_own_transaction([&] {
            pg::call([&] { pgstat_report_activity(STATE_RUNNING, activity.c_str()); });
            errors = run_for_worker(job.backlog.models);
        });
        for (RunError& error : errors) {
            error.report.message = fmt("could not {}: {}", error.what, error.report.message);
            pg::warn(error.report);
        }
        pg::call([] { pgstat_report_activity(STATE_IDLE, nullptr); });
        pg::workers::answer_to(database_owner_);
        active_at_ = pg::clock_now();
        stalls_.note_try(job.model, job.backlog.due, active_at_);
        pg::workers::end_work();
    }

    // Sleeps until the next look. False if it has left instead.
    bool rest() {
        const bool is_expecting =
            findings_.next_due != core::kDistantFuture || findings_.has_prepared;
        if (is_expecting) {
            active_at_ = pg::clock_now();
        } else if (is_idle()) {
            pg::with_own_transaction([] { pg::wait_point("worker leaving"); });
            if (pg::workers::try_to_leave()) {
                return false;
            }
        }
        core::NextLook next = core::next_look(findings_);
        if (!is_expecting) {
            next.at_latest = std::min(next.at_latest, active_at_ + worker_idle_ms * kMillisecond);
        }
        for (;;) {
            const Instant now = pg::clock_now();
            const bool is_called = pg::workers::is_called();
            active_at_ = is_called ? now : active_at_;
            const Instant until = is_called ? next.if_called : next.at_latest;
            if (now >= until) {
                return true;
            }
            pg::pause(static_cast<int>((until - now) / kMillisecond + 1));
        }
    }

    bool is_idle() const { return pg::clock_now() - active_at_ >= worker_idle_ms * kMillisecond; }

    Oid extension_ = InvalidOid;
    Oid database_owner_ = InvalidOid;
    int lagging_ = 0;
    core::Findings findings_; // of the last look
    core::Stalls stalls_;
    Instant active_at_ = pg::clock_now();
};

} // namespace

void define_worker_settings() {
    pg::call([] {
        DefineCustomIntVariable("strata.worker_idle_time",
                                "How long the background worker stays once it has nothing to do.",
                                nullptr, &worker_idle_ms, worker_idle_ms, 0, INT_MAX, PGC_SUSET,
                                GUC_UNIT_MS, nullptr, nullptr, nullptr);
    });
}

void run_worker(Datum argument) {
    pg::call([] { pqsignal(SIGHUP, SignalHandlerForConfigReload); });
    if (pg::workers::join(argument)) {
        Worker().run();
    }
}

} // namespace strata
