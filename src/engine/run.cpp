#include "engine/run.h"

#include "core/batches.h"
#include "engine/cron.h"
#include "engine/history.h"
#include "engine/refresh.h"
#include "engine/retention.h"
#include "engine/stored_query.h"
#include "pg/locks.h"
#include "pg/relation.h"

namespace strata::engine {
namespace {

struct Trouble {
    Oid model;
    std::string where;
    pg::Report report;
};

// Runs a step that is to leave nothing behind if it fails, not even memory.
std::optional<pg::Report> try_step(pg::Body body) {
    return pg::attempt([&] { pg::with_scratch(body); });
}

std::string describe_duration(std::int64_t micros) {
    const std::int64_t seconds = micros / core::kSecond + 1;
    if (seconds < 120) {
        return counted(seconds, "second");
    }
    return seconds < 7'200 ? counted(seconds / 60, "minute") : counted(seconds / 3'600, "hour");
}

// One model's turn in a run. It holds the model's run lock throughout, and its work lock for one
// transaction at a time, so that a restate or a change of definition can get in between batches.
class Turn {
public:
    Turn(Survey& survey, Oid model, std::vector<Trouble>& troubles)
        : survey_(survey), id_(model), troubles_(troubles) {}

    void take() {
        if (!pg::try_lock(id_, pg::ModelLock::work) || !begin_transaction()) {
            return;
        }
        const Standing& standing = survey_.of(id_);
        const RangeSet ready = standing.ready();
        core::Batches batches(order_of(standing), standing.model.ledger.failures.keys(),
                              standing.model.frame ? standing.model.definition.batch_size : 1);
        total_ = ready.size();
        if (const std::optional<pg::Report> error = check(standing.model, ready)) {
            fail(ready, *error, true);
            return;
        }

        while (const std::optional<Range> batch = batches.next()) {
            if (!build(*batch, batches)) {
                return;
            }
        }
        if (!has_failed_) {
            pg::with_scratch([&] { conclude(survey_, id_, done_ > 0); });
        }
    }

private:
    // False if the model has been dropped meanwhile.
    bool begin_transaction() {
        bool exists = false;
        pg::with_scratch([&] {
            pg::lock(id_, pg::ModelLock::work);
            pg::lock_relation(id_, AccessShareLock);
            exists = catalog::is_model(id_);
            if (exists) {
                survey_.assess(lock_model(id_));
            }
        });
        return exists;
    }

    // What would fail every batch alike.
    static std::optional<pg::Report> check(const Model& model, const RangeSet& ready) {
        return ready.empty() ? std::nullopt : try_step([&] {
            check_interval_count(model, ready);
            as_owner(model.definition, [&] { check_stored_query(model); });
        });
    }

    // The interval that would reveal a purge of the source goes before all others, which must not
    // be published if it does.
    static std::vector<Range> order_of(const Standing& standing) {
        const Model& model = standing.model;
        const RangeSet ready = standing.ready();
        const RangeSet rebuilt = (ready & model.ledger.built) - model.ledger.discardable;
        std::optional<IntervalNo> oldest;
        if (model.frame && ready.size() > 1 && !rebuilt.empty()) {
            try_step([&] {
                as_owner(model.definition, [&] {
                    oldest = oldest_occupied(model, standing.uncovered | model.ledger.discardable,
                                             rebuilt);
                });
            });
        }
        std::vector<Range> order = core::order_of_work(ready, model.ledger.failures);
        if (oldest && order.front().first != *oldest) {
            order = core::order_of_work(ready - core::only(*oldest), model.ledger.failures);
            order.insert(order.begin(), core::only(*oldest));
        }
        return order;
    }

    // False if the turn is over.
    bool build(Range batch, core::Batches& batches) {
        for (bool again = true; again;) {
            Errand errand{.may_resume = true};
            batch_started_ = pg::clock_now();
            const std::optional<pg::Report> error = try_step([&] {
                build_ready(survey_, id_, batch, errand, [&](const Work& work) {
                    rows_ += work.rows;
                    is_worth_telling_ |= work.reason != core::Reason::untracked || work.rows > 0;
                });
            });
            again = !error && errand.is_unfinished;
            if (error) {
                fail(batch, *error, errand.is_hopeless || batch.size() == 1);
                batches.failed(batch);
            } else if (!again) {
                batches.succeeded(batch, pg::clock_now() - batch_started_);
                done_ += batch.size();
            }
            pg::commit();
            if (errand.is_hopeless || !begin_transaction()) {
                return false;
            }
            if (!error) {
                show_progress(again ? 1 : batches.intervals_left());
            }
        }
        return true;
    }

    // A batch that is about to be split is only logged: its parts may yet succeed.
    void fail(const RangeSet& intervals, const pg::Report& error, bool is_final) {
        pg::with_scratch([&] {
            Model model = lock_model(id_);
            catalog::append_log(id_, {log_entry(model, intervals.hull(), batch_started_, error)});
            if (is_final) {
                catalog::Progress& progress = model.progress;
                if (!std::exchange(has_failed_, true)) {
                    progress.failures += 1;
                    progress.failing_since = progress.failing_since.value_or(batch_started_);
                    progress.retry_at = survey_.until() + core::back_off(progress.failures);
                    troubles_.push_back({id_, model.describe(intervals.hull()), error});
                }
                progress.last_error = error.message;
                model.ledger.record_failure(intervals, error.message);
                model.save();
            }
            survey_.assess(std::move(model));
        });
    }

    // After the first batch and the last, and at most once a second in between.
    void show_progress(std::int64_t left) {
        const Instant now = pg::clock_now();
        if (!is_worth_telling_ || (left > 0 && now - last_told_ < core::kSecond)) {
            return;
        }
        last_told_ = now;
        const Model& model = survey_.of(id_).model;
        std::string message = fmt("model \"{}\": {} written", model.name(), counted(rows_, "row"));
        if (model.frame) {
            message += fmt(", {} of {} done", done_, counted(total_, "interval"));
        }
        if (left > 0) {
            message += model.frame ? fmt(", about {} left",
                                         describe_duration((now - started_) / done_ * left))
                                   : ", more to come";
        }
        pg::notice({.message = message});
    }

    Survey& survey_;
    Oid id_;
    std::vector<Trouble>& troubles_;
    Instant started_ = pg::clock_now();
    Instant batch_started_ = started_;
    Instant last_told_ = 0;
    std::int64_t total_ = 0;
    std::int64_t done_ = 0;
    std::int64_t rows_ = 0;
    bool has_failed_ = false;
    bool is_worth_telling_ = false;
};

class Run {
public:
    Run(Instant until, bool by_schedule)
        : survey_(until, Sight::latest, pg::open_transactions()), by_schedule_(by_schedule) {}

    void refresh(Oid relid) {
        bool is_wanted = false;
        guarded(relid, [&] { is_wanted = wants_turn(relid); });
        if (is_wanted) {
            // So that it holds no lock from looking at other models, and leaves none behind.
            pg::commit();
            pg::try_holding(relid, pg::ModelLock::run,
                            [&] { Turn(survey_, relid, troubles_).take(); });
            pg::commit();
        }
    }

    // Comes after all refreshes, which may have needed what it removes.
    void tidy(Oid relid) {
        const Standing* standing = survey_.known(relid);
        if (standing == nullptr || standing->model.definition.paused ||
            !(standing->model.definition.retention || standing->model.definition.history)) {
            return;
        }
        bool has_written = false;
        const auto step = [&](bool is_due, pg::FunctionRef<void(Model&)> work) {
            if (is_due && pg::try_lock(relid, pg::ModelLock::work) && catalog::is_model(relid)) {
                has_written = true;
                Model model = lock_model(relid);
                pg::with_snapshot(Sight::latest,
                                  [&] { as_owner(model.definition, [&] { work(model); }); });
            }
        };
        guarded(relid, [&] {
            step(has_stale_history(standing->model), [](Model& model) { compact_history(model); });
        });
        for (bool has_more = true; has_more;) {
            has_more = false;
            guarded(relid, [&] {
                step(has_expired_intervals(survey_, *standing),
                     [&](Model& model) { has_more = expire(survey_, model); });
            });
            if (std::exchange(has_written, false)) {
                pg::commit();
            }
        }
    }

    void finish() const {
        if (troubles_.empty()) {
            return;
        }
        pg::commit();
        const Trouble& first = troubles_.front();
        pg::Report report = first.report;
        report.message = fmt("could not refresh {}: {}", first.where, report.message);
        std::vector<std::string> lines;
        if (!report.detail.empty()) {
            lines.push_back(report.detail);
        }
        for (std::size_t i = 1; i < std::min<std::size_t>(troubles_.size(), 10); ++i) {
            lines.push_back(fmt("Nor {}: {}", troubles_[i].where, troubles_[i].report.message));
        }
        lines.emplace_back("All other work is committed, and what failed stays owed.");
        report.detail = join(lines, "\n");
        if (report.hint.empty()) {
            report.hint = "strata.status and strata.log say more.";
        }
        pg::raise(report);
    }

private:
    // Trouble with one model, outside its batches, does not end the run. A busy lock is no trouble.
    void guarded(Oid relid, pg::Body body) {
        const std::optional<pg::Report> error = try_step(body);
        if (error && error->code != ERRCODE_LOCK_NOT_AVAILABLE &&
            pg::relation_kind(relid) != '\0') {
            troubles_.push_back({relid, fmt("model \"{}\"", pg::name_of(relid)), *error});
        }
    }

    // Takes no lock on the model and writes nothing: this is all that an idle tick does.
    bool wants_turn(Oid relid) {
        survey_.forget(relid);
        const Standing* standing = may_refresh(relid) ? survey_.find(relid) : nullptr;
        if (standing == nullptr) {
            return false;
        }
        const Model& model = standing->model;
        const catalog::Progress& progress = model.progress;
        const core::Schedule schedule = catalog::load_schedule(relid, model.zone());
        const bool is_due = schedule.is_due(progress.served_until, survey_.until());
        const bool is_resting = progress.retry_at > survey_.until();
        if (by_schedule_ && (model.definition.paused || is_resting || !is_due)) {
            return false;
        }
        return !standing->ready().empty() || model.has_news || progress.failures > 0 ||
               (is_due && !schedule.entries().empty());
    }

    Survey survey_;
    bool by_schedule_;
    std::vector<Trouble> troubles_;
};

} // namespace

void run(std::optional<Oid> target, Instant until) {
    pg::require_writable("run");
    pg::require_read_committed("run");
    check_until(until);
    if (target) {
        require_may_refresh(*target);
    }
    const std::vector<Oid> models = target ? with_upstream(*target, Sight::latest) : all_in_order();
    if (target) {
        std::for_each(models.begin(), models.end(), require_may_refresh);
    }

    pg::with_transaction_control([&] {
        Run run(until, !target);
        for (const Oid relid : models) {
            run.refresh(relid);
        }
        for (const Oid relid : models) {
            if (may_refresh(relid)) {
                run.tidy(relid);
            }
        }
        if (!target) {
            try_step([] { prune_cron_history(); });
        }
        run.finish();
    });
}

} // namespace strata::engine
