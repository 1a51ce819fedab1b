#include "run/model_run.h"

#include "catalog/log.h"
#include "core/batches.h"
#include "core/chain.h"
#include "kinds/time_range/purge_guard.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "plan/limits.h"
#include "query/range_query.h"
#include "query/stored_query.h"
#include "refresh/log_entries.h"
#include "refresh/refresh.h"
#include "run/failures.h"

extern "C" {
#include <mb/pg_wchar.h>
#include <tcop/tcopprot.h>
}

namespace strata {
namespace {

constexpr int kMostErrorBytes = 2'000;

void clip(std::string& text) {
    if (text.size() > kMostErrorBytes) {
        text.resize(pg::call([&] {
            return pg_mbcliplen(text.c_str(), static_cast<int>(text.size()), kMostErrorBytes);
        }));
        text += "...";
    }
}

std::string describe_duration(std::int64_t micros) {
    const std::int64_t seconds = micros / core::kSecond + 1;
    if (seconds < 120) {
        return counted(seconds, "second");
    }
    return seconds < 7'200 ? counted(seconds / 60, "minute") : counted(seconds / 3'600, "hour");
}

double cost_of_query(const Model& model, Range intervals) {
    const RangeQuery query(model);
    const Range call = query.is_batchable() ? intervals : core::only(intervals.first);
    Query* tree = query.bound(call);
    const double cost = pg::call([&] {
        return pg_plan_query(tree, "", CURSOR_OPT_PARALLEL_OK, nullptr)->planTree->total_cost;
    });
    return cost * static_cast<double>(intervals.size()) / static_cast<double>(call.size());
}

class ModelRun {
public:
    ModelRun(Assessor& assessor, Oid model) : assessor_(assessor), id_(model) {}

    const std::optional<RunError>& error() const { return error_; }

    void take() {
        if (!begin_transaction()) {
            return;
        }
        const ModelState& state = assessor_.of(id_);
        const RangeSet ready = state.ready();
        is_chained_ = state.model.ledger.is_chained;
        core::Batches batches(order_of(state),
                              is_chained_ ? RangeSet() : state.model.ledger.failures.keys(),
                              state.model.time_axis ? state.model.definition.batch_size : 1,
                              [this](Range range) { return planned_cost(range); });
        total_ = state.within_reach().size();
        owed_ = state.owed() | state.in_wake;
        const RangeSet outstanding =
            state.model.ledger.changed | state.model.ledger.refined | state.in_wake;
        if (const std::optional<pg::Report> error = check(state.model, ready)) {
            fail(ready, *error, ready);
            return;
        }

        while (const std::optional<RangeSet> batch = batches.next()) {
            if (!build(*batch, batches)) {
                return;
            }
        }
        if (!error_) {
            step([&] { conclude(assessor_, id_, !done_.empty()); });
        }
        step([&] { seal_old_intervals(assessor_, id_); });
        ignore_later_changes(outstanding - done_);
    }

private:
    // Runs a step between batches, and keeps its error if that is the first. False if it failed.
    bool step(pg::Body body) {
        const std::string what = fmt("refresh model \"{}\"", pg::name_of(id_));
        const std::optional<pg::Report> error = try_step(body);
        if (error && !error_) {
            error_ = {what, *error};
        }
        return !error;
    }

    // False if the model has been dropped meanwhile, or cannot be locked or assessed.
    bool begin_transaction() {
        bool exists = false;
        const bool locked = step([&] {
            pg::lock(id_, pg::ModelLock::work);
            pg::lock_relation(id_, AccessShareLock);
            exists = catalog::is_model(id_);
            if (exists) {
                assessor_.assess(lock_model(id_));
            }
        });
        return locked && exists;
    }

    // Changes that arrived while the model was being refreshed stay owed for the next run. This run
    // overlooks them, or the readers of a model whose source is always busy would wait for ever.
    void ignore_later_changes(const RangeSet& outstanding) {
        if (const ModelState* state = assessor_.known(id_)) {
            Model model = state->model;
            model.ledger.changed = model.ledger.changed & outstanding;
            model.ledger.refined = model.ledger.refined & outstanding;
            step([&] { assessor_.assess(std::move(model)); });
        }
    }

    // Looks for an error that every batch would have, so that it is raised only once.
    static std::optional<pg::Report> check(const Model& model, const RangeSet& ready) {
        return ready.empty() ? std::nullopt : try_step([&] {
            check_interval_count(model, ready);
            as_owner(model.definition, [&] { check_stored_query(model); });
        });
    }

    // If the source has been purged, the oldest interval shows it. That interval goes first, so
    // that the purge guard can hold back others before they are published.
    static std::vector<Range> order_of(const ModelState& state) {
        const Model& model = state.model;
        if (model.ledger.is_chained) {
            return state.within_reach().ranges();
        }
        const RangeSet ready = state.ready();
        std::optional<IntervalNo> oldest;
        try_step(
            [&] { as_owner(model.definition, [&] { oldest = interval_to_check_first(state); }); });
        std::vector<Range> order = core::order_of_work(ready, model.ledger.failures);
        if (oldest && order.front().first != *oldest) {
            order = core::order_of_work(ready - core::only(*oldest), model.ledger.failures);
            order.insert(order.begin(), core::only(*oldest));
        }
        return order;
    }

    // Zero if it cannot be had. The batch that runs the query will then say why.
    double planned_cost(Range intervals) {
        double cost = 0;
        try_step([&] {
            const Model& model = assessor_.of(id_).model;
            pg::with_snapshot(SnapshotMode::latest, [&] {
                as_owner(model.definition, [&] { cost = cost_of_query(model, intervals); });
            });
        });
        return cost;
    }

    // False if the model's run cannot go on.
    bool build(const RangeSet& batch, core::Batches& batches) {
        for (bool again = true; again;) {
            BuildResult result;
            batch_started_ = pg::clock_now();
            const std::optional<pg::Report> error = try_step([&] {
                build_ready(assessor_, id_, batch, {.may_resume = true}, result,
                            [&](const Work& work) {
                                rows_ += work.rows;
                                is_worth_telling_ |=
                                    work.reason != core::Reason::untracked || work.rows > 0;
                            });
            });
            again = !error && result.is_unfinished;
            const std::int64_t duration = pg::clock_now() - batch_started_;
            if (error) {
                fail_batch(batch, *error, result.held_back, batches);
            }
            pg::commit();
            if (!begin_transaction()) {
                return false;
            }
            if (!error && !again) {
                batches.succeeded(duration);
                done_ |= batch;
            }
            if (!error) {
                show_progress(again ? 1 : batches.intervals_left());
            }
        }
        return true;
    }

    // An error that names its intervals fails just those. Any other fails an interval only once it
    // is alone in its batch: until then the batch is split, and its halves may yet succeed.
    void fail_batch(const RangeSet& batch, const pg::Report& error, const RangeSet& held_back,
                    core::Batches& batches) {
        const RangeSet held = (owed_ - done_) & held_back;
        const RangeSet culprits = batch & held;
        const RangeSet given_up = culprits.empty() && batch.size() == 1 ? batch | held : held;
        fail(culprits.empty() ? batch : culprits, error, given_up);
        batches.held_back(is_chained_ ? core::from_first_of(given_up) : held);
    }

    // Logs the error for the intervals that were tried, and records it for those that are given up.
    void fail(const RangeSet& tried, const pg::Report& error, const RangeSet& given_up) {
        step([&] {
            Model model = lock_model(id_);
            catalog::append_log(id_, {log_entry(model, tried.hull(), batch_started_, error)});
            if (!given_up.empty()) {
                catalog::Progress& progress = model.progress;
                if (!error_) {
                    count_failure(progress, batch_started_, assessor_.until());
                    error_ = {"refresh " + model.describe(tried.hull()), error};
                }
                progress.last_error = text_to_store(id_, error);
                model.ledger.record_failure(given_up, *progress.last_error);
                model.save();
            }
            assessor_.assess(std::move(model));
        });
    }

    // After the first batch and the last, and at most once a second in between.
    void show_progress(std::int64_t left) {
        const Instant now = pg::clock_now();
        if (!is_worth_telling_ || (left > 0 && now - last_told_ < core::kSecond)) {
            return;
        }
        last_told_ = now;
        const Model& model = assessor_.of(id_).model;
        std::string message = fmt("model \"{}\": {} written", model.name(), counted(rows_, "row"));
        if (model.time_axis) {
            message += fmt(", {} of {} done", done_.size(), counted(total_, "interval"));
        }
        if (left > 0) {
            message += model.time_axis
                           ? fmt(", about {} left",
                                 describe_duration((now - started_) / done_.size() * left))
                           : ", more to come";
        }
        pg::notice({.message = message});
    }

    Assessor& assessor_;
    Oid id_;
    std::optional<RunError> error_;
    Instant started_ = pg::clock_now();
    Instant batch_started_ = started_;
    Instant last_told_ = 0;
    std::int64_t total_ = 0;
    RangeSet owed_; // when the run came to the model
    RangeSet done_;
    std::int64_t rows_ = 0;
    bool is_worth_telling_ = false;
    bool is_chained_ = false;
};

} // namespace

std::optional<pg::Report> try_step(pg::Body body) {
    std::optional<pg::Report> error = pg::attempt([&] { pg::with_scratch(body); });
    if (error) {
        clip(error->message);
        clip(error->detail);
        clip(error->hint);
    }
    return error;
}

std::optional<RunError> run_model(Assessor& assessor, Oid relid) {
    ModelRun model_run(assessor, relid);
    model_run.take();
    return model_run.error();
}

} // namespace strata
