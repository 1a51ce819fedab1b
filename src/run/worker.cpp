#include "run/worker.h"

#include "catalog/lags.h"
#include "core/alarms.h"
#include "core/lag.h"
#include "pg/relation.h"
#include "pg/wait_point.h"
#include "pg/workers.h"
#include "run/backlog.h"
#include "run/failures.h"
#include "run/run.h"

extern "C" {
#include <catalog/pg_database.h>
#include <catalog/pg_extension.h>
#include <commands/extension.h>
#include <pgstat.h>
#include <postmaster/interrupt.h>
#include <storage/lock.h>
#include <storage/proc.h>
#include <utils/guc.h>
#include <utils/syscache.h>
#include <utils/timeout.h>
}

namespace strata {
namespace {

int worker_idle_ms = 10'000;

constexpr std::int64_t kMillisecond = core::kSecond / 1000;

// How long a slow model can keep the watch empty.
constexpr int kSpareSleepMs = 100;

// How long a worker waits for a lock if other models have no worker meanwhile.
constexpr int kLastResortLockWaitMs = 250;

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

// A refresh counts as one statement, as CALL strata.run() does. An error ends its timeout.
void with_statement_timeout(pg::Body body) {
    if (StatementTimeout > 0) {
        pg::call([] { enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout); });
    }
    body();
    pg::call([] { disable_timeout(STATEMENT_TIMEOUT, false); });
}

void limit_lock_waits() {
    if (LockTimeout == 0 || LockTimeout > kLastResortLockWaitMs) {
        const std::string limit = std::to_string(kLastResortLockWaitMs);
        pg::call([&] { set_for_session("lock_timeout", limit.c_str()); });
    }
}

void warn_of_failure(const std::string& what, pg::Report error) {
    error.message = fmt("could not {}: {}", what, error.message);
    error.is_confidential = false; // it goes to the server's log alone
    pg::warn(error);
}

// A refresh that a model with a lag waits for.
struct Job {
    Oid model = InvalidOid;
    Oid owner = InvalidOid;
    Instant new_due = core::kDistantFuture; // that of a change made now
    Backlog backlog{};
};

// The jobs that are due, the most overdue first.
using Round = std::multimap<Instant, Job>;

// Nothing if the model has no lag or is paused. A model that cannot be assessed is refreshed all
// the same, which brings the error to light.
std::optional<Job> find_job(Assessor& assessor, Oid relid) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
    const Oid owner = pg::owner_of(relid);
    if (!definition || !definition->lag || definition->paused || owner == InvalidOid) {
        return std::nullopt;
    }
    Job job{relid, owner};
    const auto weigh = [&] {
        const Model& model = assessor.of(relid).model;
        job.new_due = core::advance(assessor.until(), model.zone(), *definition->lag);
        job.backlog = backlog_of(assessor, model, *definition->lag);
    };
    if (try_step([&] { pg::as_role(owner, {}, weigh); })) {
        const auto progress = catalog::find_progress(relid).value_or(catalog::Progress{});
        job.backlog = {time_of_retry(progress).value_or(core::kDistantPast), {relid}};
    }
    return job;
}

// The jobs of earlier looks that are not due yet. See core::assessment_expires().
class WaitingJobs {
public:
    std::optional<Job> find(Assessor& assessor, Oid relid) {
        const Basis basis = basis_of(relid);
        const Instant began = pg::clock_now();
        if (const auto known = jobs_.find(relid);
            known != jobs_.end() && began < known->second.expires && known->second.basis == basis) {
            return known->second.job;
        }
        const std::optional<Job> job = find_job(assessor, relid);
        if (job) {
            jobs_[relid] = {
                *job, basis,
                core::assessment_expires(began, pg::clock_now(), job->backlog.due, job->new_due)};
        }
        return job;
    }

private:
    // A new option, a refresh or a failure calls for a new assessment.
    using Basis = std::tuple<std::optional<catalog::Definition>, std::optional<Instant>,
                             std::optional<Instant>, Instant>;

    static Basis basis_of(Oid relid) {
        const auto progress = catalog::find_progress(relid).value_or(catalog::Progress{});
        return {catalog::find_definition(relid), progress.last_success, progress.retry_at,
                pg::workers::end_of_rest(relid)};
    }

    struct Waiting {
        Job job;
        Basis basis;
        Instant expires;
    };

    std::map<Oid, Waiting> jobs_;
};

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
        for (bool stays = true; stays;) {
            if (const auto error = pg::attempt_transactions([&] { stays = step(); })) {
                warn_of_failure("look for models to refresh", *error);
                back_off();
            }
        }
    }

private:
    // False if it is time to leave.
    bool step() {
        catch_up();
        if (!pg::workers::try_to_watch()) {
            pg::pause(kSpareSleepMs);
            const bool is_idle = pg::clock_now() - active_at_ >= worker_idle_ms * kMillisecond;
            return !(is_idle || pg::workers::is_slot_wanted()) ||
                   !pg::workers::try_to_leave(core::kDistantFuture);
        }
        if (const Instant now = pg::clock_now(); std::exchange(has_worked_, false) &&
                                                 must_give_way(now) &&
                                                 pg::workers::try_to_leave(now, now)) {
            return false;
        }

        // A successor waits for the command's lock before it connects.
        if (is_database_wanted()) {
            return false;
        }
        findings_ = {.began = pg::clock_now(), .ended = pg::clock_now()};
        pg::workers::collect_deaths([&](const pg::workers::Death& death) { record(death); });
        Round due;
        if (findings_.began < next_look_) {
            findings_.next_due = next_look_;
        } else {
            with_extension([&] { due = look(); });
            failed_looks_ = 0;
        }
        pg::workers::want_successor(is_installed_ && is_expecting());

        // One look serves a whole round, or many models would cost the square of their number.
        for (const auto& [time, job] : due) {
            if (is_installed_ && !is_database_wanted()) {
                try_refresh(job);
                catch_up();
            }
        }
        has_worked_ = !due.empty();
        return has_worked_ || (is_installed_ && rest());
    }

    static void catch_up() {
        pg::call([] {
            if (ConfigReloadPending != 0) {
                ConfigReloadPending = 0;
                ProcessConfigFile(PGC_SIGHUP);
            }
            // Autovacuum goes by these counts.
            pgstat_report_stat(false);
        });
    }

    // Runs the body in a transaction, unless the extension is gone or is being dropped. Another
    // extension of the same name may be one that a restore is still filling.
    void with_extension(pg::Body body) {
        if (extension_ == InvalidOid) {
            pg::with_own_transaction([&] { extension_ = find_extension(); });
        }
        unless_being_dropped(extension_, [&] {
            pg::with_own_transaction([&] {
                is_installed_ = extension_ != InvalidOid && find_extension() == extension_;
                if (is_installed_) {
                    body();
                }
            });
        });
    }

    // The prepared transactions are listed first, so that one which is missing is seen committed.
    Round look() {
        // So that DROP DATABASE ... WITH (FORCE) needs no superuser.
        database_owner_ = find_database_owner();
        pg::workers::answer_to(database_owner_);

        const std::vector<pg::OpenTransaction> open = pg::open_transactions();
        const std::vector<Oid> models = catalog::lagging_models();
        lagging_ = static_cast<int>(models.size());
        findings_.has_prepared =
            !models.empty() && std::ranges::any_of(open, &pg::OpenTransaction::is_prepared);

        Assessor assessor(findings_.began, SnapshotMode::latest, open, IfLocked::peek);
        Round round;
        for (const Oid relid : models) {
            if (const auto job =
                    pg::workers::is_taken(relid) ? std::nullopt : waiting_.find(assessor, relid)) {
                const Instant due = stalls_.postponed(relid, job->backlog.due);
                findings_.next_due = std::min(findings_.next_due, due);
                findings_.soonest_new_due = std::min(findings_.soonest_new_due, job->new_due);
                if (due <= findings_.began) {
                    round.emplace(due, *job);
                }
            }
        }
        findings_.ended = pg::clock_now();
        return round;
    }

    // Whatever goes wrong in here is recorded against a model.
    void try_refresh(const Job& seen) {
        const Oid model = seen.model;
        if (!pg::workers::try_begin_work(model, lagging_)) {
            return;
        }
        const Instant began = pg::clock_now();
        Job job{model};
        std::string what = "refresh a model";
        std::vector<RunError> errors;
        const std::optional<pg::Report> escaped = pg::attempt_transactions([&] {
            // It is assessed again, since much may have happened since the look.
            with_extension([&] {
                Assessor assessor(began, SnapshotMode::latest, pg::open_transactions(),
                                  IfLocked::peek);
                job = find_job(assessor, model).value_or(job);
                what = fmt("refresh model \"{}\"", pg::name_of(model));
            });
            if (job.backlog.due <= began) {
                errors = refresh(job, what);
            }
        });
        pg::call([] {
            set_for_session("lock_timeout", nullptr);
            pgstat_report_activity(STATE_IDLE, nullptr);
        });
        pg::workers::answer_to(database_owner_);
        if (escaped) {
            errors.push_back({what, *escaped});
        }
        for (const RunError& error : errors) {
            warn_of_failure(error.what, error.report);
        }
        if (!errors.empty()) {
            try_to_record([&] { record(job, began, errors.back().report); });
        }
        if (job.backlog.due <= began && job.backlog.is_for_time_alone) {
            pg::workers::rest_until(model, core::end_of_rest(began, pg::clock_now()));
        }
        active_at_ = pg::clock_now();
        stalls_.note_try(model, seen.backlog.due, active_at_);
        pg::workers::end_work();
    }

    std::vector<RunError> refresh(const Job& job, const std::string& activity) {
        become(job.owner);
        pg::workers::answer_to(job.owner);
        if (pg::workers::is_last_resort(lagging_)) {
            limit_lock_waits();
        }
        std::vector<RunError> errors;
        with_extension([&] {
            pg::call([&] { pgstat_report_activity(STATE_RUNNING, activity.c_str()); });
            with_statement_timeout([&] { errors = run_for_worker(job.backlog.models, job.model); });
        });
        return errors;
    }

    // If this fails too, the failure is in the server's log, and `stalls_` sets the pace.
    void try_to_record(pg::Body body) {
        if (const auto error = pg::attempt_transactions([&] { with_extension(body); })) {
            warn_of_failure("record a failure", *error);
        }
    }

    // An error that no model of the job has on record counts against the one with the lag. It may
    // have come from an upstream model of another owner.
    static void record(const Job& job, Instant began, const pg::Report& error) {
        if (std::ranges::count_if(job.backlog.models,
                                  [&](Oid relid) { return pace_failure(relid, began); }) == 0) {
            record_failure(job.model, began, error.is_confidential ? pg::redacted(error) : error);
        }
    }

    void record(const pg::workers::Death& death) {
        if (death.model == InvalidOid) {
            back_off();
            return;
        }
        const pg::Report error{.code = death.code,
                               .message = "the background worker ended during the refresh",
                               .hint = "The server's log has the cause."};
        try_to_record([&] { record_failure(death.model, death.began, error); });
    }

    // After a failure that belongs to no model.
    void back_off() { next_look_ = pg::clock_now() + core::pause_after(++failed_looks_); }

    bool is_expecting() const {
        return findings_.next_due != core::kDistantFuture || findings_.has_prepared;
    }

    // A database without lags has nothing to stay for.
    core::Stay stay() const {
        return {.started = started_,
                .active_at = active_at_,
                .next_due = findings_.next_due,
                .idle_time = lagging_ == 0 ? 0 : worker_idle_ms * kMillisecond,
                .must_keep_looking = findings_.has_prepared};
    }

    bool must_give_way(Instant now) const {
        return now >= stay().end_of_turn() && pg::workers::is_slot_wanted();
    }

    // Sleeps until the next look. False if it has left instead.
    bool rest() {
        const core::NextLook next = core::next_look(findings_);
        const Instant due = findings_.has_prepared ? next.at_latest : findings_.next_due;
        for (;;) {
            const Instant now = pg::clock_now();
            const bool is_called = pg::workers::is_called();
            active_at_ = is_called ? now : active_at_;
            if (must_give_way(now) && pg::workers::try_to_leave(due, next.if_called)) {
                return false;
            }
            if (!is_called && now >= stay().idle_from(now)) {
                pg::with_own_transaction([] { pg::wait_point("worker leaving"); });
                if (pg::workers::try_to_leave(due)) {
                    return false;
                }
            }
            Instant until = pg::workers::is_called() ? next.if_called : next.at_latest;
            if (now >= until) {
                return true;
            }
            for (const Instant time : {stay().idle_from(now), stay().end_of_turn()}) {
                until = time > now ? std::min(until, time) : until;
            }
            pg::pause(static_cast<int>((until - now) / kMillisecond + 1));
        }
    }

    Oid extension_ = InvalidOid;
    bool is_installed_ = true;
    Oid database_owner_ = InvalidOid;
    int lagging_ = 0;
    core::Findings findings_; // of the last look
    core::Stalls stalls_;
    WaitingJobs waiting_;
    std::int64_t failed_looks_ = 0; // in a row
    Instant next_look_ = core::kDistantPast;
    Instant started_ = pg::clock_now();
    Instant active_at_ = started_;
    bool has_worked_ = false; // in the last step
};

} // namespace

void define_worker_settings() {
    pg::call([] {
        DefineCustomIntVariable("strata.worker_idle_time",
                                "How long the background worker stays once it has nothing to do.",
                                nullptr, &worker_idle_ms, worker_idle_ms, 0, INT_MAX, PGC_SUSET,
                                GUC_UNIT_MS, nullptr, nullptr, nullptr);
    });
    pg::workers::define_setting();
}

void run_worker(Datum argument) {
    pg::call([] { pqsignal(SIGHUP, SignalHandlerForConfigReload); });
    if (pg::workers::join(argument)) {
        Worker().run();
    }
}

} // namespace strata
