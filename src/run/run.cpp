#include "run/run.h"

#include "catalog/lags.h"
#include "catalog/log.h"
#include "define/lost_query.h"
#include "define/outside_changes.h"
#include "kinds/time_range/purge_guard.h"
#include "model/access.h"
#include "model/lasting_warning.h"
#include "model/lock_order.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/wait_point.h"
#include "plan/graph.h"
#include "plan/limits.h"
#include "publish/history_writer.h"
#include "refresh/log_entries.h"
#include "refresh/retention.h"
#include "run/cron.h"
#include "run/model_run.h"

namespace strata {
namespace {

constexpr std::size_t kMostErrorsReported = 10;

// Retention that finds its model in use is left for the next tick in silence, for this long.
constexpr core::Span kRetentionGrace{.micros = core::kHour};

void warn_of_overdue_retention(const Model& model) {
    const Instant oldest = model.time_axis->grid.boundary(model.ledger.built.hull().first);
    warn_and_log_once(
        model,
        {.code = ERRCODE_LOCK_NOT_AVAILABLE,
         .message = fmt("the retention of model \"{}\" is overdue, because the model is in use",
                        model.name()),
         .detail = fmt("Dropping a partition needs a moment when no other transaction has the "
                       "model open. Its intervals from {} on are still there.",
                       pg::describe(oldest, model.zone())),
         .hint = "Let its readers pause during a tick, or raise strata.swap_timeout so that a tick "
                 "waits longer for such a moment. pg_locks shows who has it open."});
}

class Run {
public:
    Run(Instant until, Caller caller)
        : assessor_(until, SnapshotMode::latest, pg::open_transactions(), IfLocked::peek),
          caller_(caller) {}

    const std::vector<RunError>& errors() const { return errors_; }

    void refresh(Oid relid) {
        if (!needs_run(relid)) {
            return;
        }
        // Release the locks taken while looking at other models, before asking for this one's.
        pg::commit();
        pg::wait_point("lock for run");
        bool is_free = false;
        pg::try_holding(relid, pg::ModelLock::run, [&] {
            is_free = pg::try_lock(relid, pg::ModelLock::work);

            // What follows may wait for a table, and must not hold the work lock meanwhile.
            if (is_free) {
                pg::unlock(relid, pg::ModelLock::work, ExclusiveLock);
            }

            // Asked again, since another run may have served it between the look and the lock.
            if (is_free && needs_run(relid)) {
                bool has_followed = false;
                guarded(relid, "refresh", [&] { has_followed = catch_up_with_ddl(relid); });
                if (has_followed) {
                    pg::commit(); // a new trigger holds off its table's writers until then
                }
                if (std::optional<RunError> error = run_model(assessor_, relid, caller_)) {
                    errors_.push_back(std::move(*error));
                }
            }
        });
        if (!is_free && caller_ == Caller::user) {
            pg::notice({.message = fmt("skipping model \"{}\", which another connection is "
                                       "refreshing or changing",
                                       pg::name_of(relid)),
                        .hint = "strata.refresh() waits for it."});
        }
        pg::commit();
    }

    // Compacts history and applies retention. This comes after all refreshes, because they may need
    // the rows that it removes.
    void maintain(Oid relid) {
        const ModelState* state = assessor_.known(relid);
        if (state == nullptr || state->model.definition.paused ||
            !(state->model.definition.retention || state->model.definition.history)) {
            return;
        }
        bool has_written = false;
        const auto step = [&](bool is_due, pg::FunctionRef<void(Model&)> work) {
            if (is_due && pg::try_lock(relid, pg::ModelLock::work) && catalog::is_model(relid)) {
                has_written = true;
                Model model = lock_model(relid);
                pg::with_snapshot(SnapshotMode::latest,
                                  [&] { as_owner(model.definition, [&] { work(model); }); });
            }
        };
        guarded(relid, "compact the history of", [&] {
            step(has_stale_history(state->model), [](Model& model) { compact_history(model); });
        });
        for (bool has_more = true; has_more;) {
            has_more = false;
            const bool is_in_use = guarded(relid, "apply the retention of", [&] {
                step(has_expired_intervals(assessor_, *state),
                     [&](Model& model) { has_more = expire(assessor_, model); });
            });
            if (is_in_use) {
                guarded(relid, "apply the retention of", [&] {
                    step(is_retention_overdue(*state),
                         [](Model& model) { warn_of_overdue_retention(model); });
                });
            }
            if (std::exchange(has_written, false)) {
                pg::commit();
            }
        }
    }

    void finish() const {
        if (errors_.empty()) {
            return;
        }
        pg::commit();
        const auto shown = [](const RunError& error) {
            return error.report.is_confidential ? pg::redacted(error.report) : error.report;
        };
        const RunError& first = errors_.front();
        pg::Report report = shown(first);
        report.location = pg::Location::here();
        report.message = fmt("could not {}: {}", first.what, report.message);
        std::vector<std::string> lines;
        if (!report.detail.empty()) {
            lines.push_back(report.detail);
        }
        const std::size_t told = std::min(errors_.size(), kMostErrorsReported);
        for (std::size_t i = 1; i < told; ++i) {
            lines.push_back(fmt("Nor {}: {}", errors_[i].what, shown(errors_[i]).message));
        }
        if (told < errors_.size()) {
            lines.push_back(fmt("And {} more.", errors_.size() - told));
        }
        lines.emplace_back("All other work is committed, and what failed stays owed.");
        report.detail = join(lines, "\n");
        if (report.hint.empty()) {
            report.hint = "strata.status and strata.log say more.";
        }
        pg::raise(report);
    }

private:
    // Runs a step for one model, outside its batches. An error is logged and kept for the end of
    // the run. A busy lock is not an error: the next tick tries again. Returns whether it met one.
    bool guarded(Oid relid, const char* verb, pg::Body body) {
        const std::optional<pg::Report> error = try_step(body);
        if (!error || pg::relation_kind(relid) == '\0') {
            return false;
        }
        if (error->code == ERRCODE_LOCK_NOT_AVAILABLE) {
            return true;
        }
        errors_.push_back({fmt("{} model \"{}\"", verb, pg::name_of(relid)), *error});
        try_step([&] {
            if (pg::try_lock(relid, pg::ModelLock::work)) {
                const Model model = lock_model(relid);
                catalog::LogEntry entry = log_entry(model, kWhole, pg::clock_now(), *error);
                entry.from = entry.to = std::nullopt;
                catalog::append_log(relid, {entry});
            }
        });
        pg::commit();
        return false;
    }

    bool is_retention_overdue(const ModelState& state) const {
        const Assessor earlier(
            core::advance(assessor_.until(), state.model.zone(), kRetentionGrace, -1),
            SnapshotMode::latest, {}, IfLocked::peek);
        return has_expired_intervals(earlier, state);
    }

    bool needs_run(Oid relid) {
        bool is_wanted = false;
        guarded(relid, "refresh", [&] { is_wanted = has_work(relid); });
        return is_wanted;
    }

    // Takes no lock on the model and writes nothing: this is all that an idle tick does.
    bool has_work(Oid relid) {
        assessor_.forget(relid);
        const ModelState* state = may_refresh(relid) ? assessor_.find(relid) : nullptr;
        if (state == nullptr) {
            return false;
        }
        const Model& model = state->model;
        const catalog::Progress& progress = model.progress;
        const core::Schedule schedule = catalog::load_schedule(relid, model.zone());
        const bool is_due = schedule.is_due(progress.served_until, assessor_.until());
        const bool is_failing = progress.failures > 0;
        const bool is_retried = is_failing && !schedule.is_spent();
        const bool is_resting = progress.retry_at > assessor_.until();
        if ((caller_ != Caller::user && model.definition.paused) ||
            (caller_ == Caller::tick && (is_resting || !(is_due || is_retried)))) {
            return false;
        }
        return !state->ready().empty() || !state->sealable.empty() || model.has_logged_changes ||
               is_failing || (is_due && !schedule.entries().empty()) ||
               is_census_outdated(assessor_, *state) || is_out_of_step(relid);
    }

    // A source that is locked is left for the next tick.
    static bool is_out_of_step(Oid relid) {
        bool is_out = false;
        pg::with_settings({{"lock_timeout", "1"}},
                          [&] { is_out = !is_in_step(relid) || may_regain_query(relid); });
        return is_out;
    }

    Assessor assessor_;
    Caller caller_;
    std::vector<RunError> errors_;
};

} // namespace

void run(std::optional<Oid> target, Instant until) {
    pg::require_writable("run");
    pg::require_read_committed("run");
    check_until(until);
    if (target) {
        require_may_refresh(*target);
    }
    const std::vector<Oid> models =
        target ? with_upstream(*target, SnapshotMode::latest) : all_in_order();
    if (target) {
        std::for_each(models.begin(), models.end(), require_may_refresh);
    }

    pg::with_transaction_control([&] {
        Run run(until, target ? Caller::user : Caller::tick);
        for (const Oid relid : models) {
            run.refresh(relid);
        }
        for (const Oid relid : models) {
            if (may_refresh(relid)) {
                run.maintain(relid);
            }
        }
        if (!target) {
            try_step([] { prune_cron_history(); });
        }
        catalog::call_worker();
        run.finish();
    });
}

std::vector<RunError> run_for_worker(const std::vector<Oid>& models, Oid lagging) {
    std::vector<RunError> errors;
    pg::with_transaction_control([&] {
        Run run(pg::clock_now(), Caller::worker);
        for (const Oid relid : models) {
            run.refresh(relid);
        }
        run.maintain(lagging);
        errors = run.errors();
    });
    return errors;
}

} // namespace strata
