#include "run/model_run.h"

#include "catalog/log.h"
#include "core/batches.h"
#include "core/chain.h"
#include "core/scatter.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "plan/limits.h"
#include "query/range_query.h"
#include "query/stored_query.h"
#include "refresh/log_entries.h"
#include "refresh/moment.h"
#include "refresh/refresh.h"
#include "run/failures.h"
#include "run/upstream.h"

extern "C" {
#include <mb/pg_wchar.h>
#include <tcop/tcopprot.h>
}

namespace strata {
namespace {

constexpr int kMostErrorBytes = 2'000;

// How long a batch queues for an upstream model that another connection is building.
constexpr const char* kUpstreamTimeout = "1s";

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

// Nothing if batches are to be sized by how long they take.
std::optional<std::int64_t> fixed_batch_size(const Model& model, const RangeSet& ready) {
    if (!model.time_axis || model.definition.batch_size) {
        return model.time_axis ? model.definition.batch_size : 1;
    }
    const core::Ledger& ledger = model.ledger;
    const RangeSet patchable =
        (ledger.refined & ledger.exact.keys()) - ledger.changed - ledger.restated;
    return core::is_mere_scatter(ready, patchable) ? std::optional(ready.size()) : std::nullopt;
}

class ModelRun {
public:
    ModelRun(Assessor& assessor, Oid model, Caller caller)
        : assessor_(assessor), id_(model), caller_(caller) {}

    const std::optional<RunError>& error() const { return error_; }

    void take() {
        if (!begin_transaction(Locks::model_and_inputs)) {
            return;
        }
        const ModelState& state = assessor_.of(id_);
        const RangeSet ready = state.ready();
        is_chained_ = state.model.ledger.is_chained;
        core::Batches batches(state.order_of_work(is_chained_ ? state.within_reach() : ready),
                              is_chained_ ? RangeSet() : state.model.ledger.failures.keys(),
                              fixed_batch_size(state.model, ready),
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
        if (ready.empty()) {
            step([&] { keep_census(assessor_, id_); });
        }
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

    enum class Locks { model, model_and_inputs, upstream_too };

    void lock_for_batch(Locks locks) {
        moment_ = Moment::lock([&] {
            upstream_ = upstream_to_bring(assessor_, id_, caller_ != Caller::user);
            std::vector<Oid> models = locks == Locks::upstream_too ? upstream_ : std::vector<Oid>{};
            models.push_back(id_);
            std::erase_if(models, [](Oid relid) { return !catalog::is_model(relid); });
            return models;
        });
    }

    // False if the model has been dropped meanwhile, or cannot be locked or assessed.
    bool begin_transaction(Locks locks) {
        batch_started_ = pg::clock_now();
        const std::optional<pg::Report> error = try_step([&] {
            if (locks == Locks::upstream_too) {
                pg::with_settings({{"lock_timeout", kUpstreamTimeout}},
                                  [&] { lock_for_batch(locks); });
            } else if (locks == Locks::model_and_inputs) {
                lock_for_batch(locks);
            } else {
                // Together, or DDL that has locked the table could not get the work lock.
                pg::lock_together([&](pg::Locker& locker) {
                    locker.work(id_);
                    locker.relation(id_, AccessShareLock);
                });
            }
            for (const Oid relid : locks == Locks::upstream_too ? upstream_ : std::vector<Oid>{}) {
                lock_model(relid);
            }
            if (catalog::is_model(id_)) {
                assessor_.assess(lock_model(id_));
            }
        });
        if (error && locks == Locks::upstream_too && error->code == ERRCODE_LOCK_NOT_AVAILABLE) {
            if (caller_ == Caller::user) {
                pg::notice({.message = fmt("skipping model \"{}\", since another connection is "
                                           "refreshing or changing a model that it reads",
                                           pg::name_of(id_)),
                            .hint = "strata.refresh() waits for it."});
            }
        } else if (const ModelState* state = error ? assessor_.known(id_) : nullptr;
                   state != nullptr && !state->ready().empty()) {
            const RangeSet ready = state->ready();
            fail(ready, *error, ready);
        } else if (error && !error_) {
            error_ = {fmt("refresh model \"{}\"", pg::name_of(id_)), *error};
        }
        return !error && catalog::is_model(id_);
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

    // How one transaction's try at a batch has ended.
    struct Outcome {
        BuildResult result{};
        std::optional<pg::Report> error{};
        bool needs_upstream = false; // which is behind the snapshot, and was not locked
        std::vector<std::tuple<Oid, RangeSet, pg::Report>> upstream_failures{};
    };

    // Each of these two builds has a subtransaction of its own, so that its failure undoes no
    // other. They return false if they need a newer snapshot.

    bool bring(Oid upstream, Outcome& outcome) {
        const ModelState& state = assess_at_moment(assessor_, upstream);
        const RangeSet changed = pending_changes(state);
        const RangeSet tried = changed & state.ready();
        Built built = Built::nothing;
        const std::optional<pg::Report> error = tried.empty() ? std::nullopt : try_step([&] {
            BuildResult result;
            built = build_ready(assessor_, upstream, changed, {.is_last = false}, result,
                                [](const Work&) {});
            conclude(assessor_, upstream, built == Built::something);
        });
        if (error) {
            outcome.upstream_failures.emplace_back(upstream, tried, *error);
        }
        return built != Built::overtaken;
    }

    bool build_at_moment(const RangeSet& batch, Outcome& outcome) {
        assess_at_moment(assessor_, id_);
        Built built = Built::nothing;
        outcome.error = try_step([&] {
            built = build_ready(
                assessor_, id_, batch, {.may_resume = true, .is_poll = caller_ != Caller::user},
                outcome.result, [&](const Work& work) {
                    rows_ += work.rows;
                    is_worth_telling_ |= work.reason != core::Reason::untracked || work.rows > 0;
                });
        });
        return built != Built::overtaken;
    }

    // Upstream models are locked only once they have been found behind, so that a slow batch does
    // not hold up those that it has no business with.
    Outcome try_batch(const RangeSet& batch) {
        Outcome outcome;
        const bool has_upstream = moment_.models().size() > 1;
        const auto at_moment = [&] {
            outcome = {.needs_upstream = !has_upstream && is_any_behind(assessor_, upstream_)};
            const auto is_brought = [&](Oid relid) {
                return !has_upstream || bring(relid, outcome);
            };
            return outcome.needs_upstream ||
                   (std::ranges::all_of(upstream_, is_brought) && build_at_moment(batch, outcome));
        };
        if (auto error = try_step([&] { moment_.take(assessor_, at_moment); })) {
            assessor_.forget(); // it may know of builds that are now undone
            return {.error = std::move(error)};
        }
        for (const auto& [relid, tried, error] : outcome.upstream_failures) {
            ModelRun upstream(assessor_, relid, caller_);
            upstream.fail(tried, error, tried);
            error_ = error_ ? error_ : upstream.error_;
        }
        return outcome;
    }

    // False if the model's run cannot go on.
    bool build(const RangeSet& batch, core::Batches& batches) {
        for (bool again = true; again;) {
            batch_started_ = pg::clock_now();
            const auto [result, error, needs_upstream, upstream_failures] = try_batch(batch);
            again = needs_upstream || (!error && result.is_unfinished);
            const std::int64_t duration = pg::clock_now() - batch_started_;
            if (error) {
                fail_batch(batch, *error, result.held_back, batches);
            }
            pg::commit();
            if (!begin_transaction(needs_upstream                          ? Locks::upstream_too
                                   : again || batches.intervals_left() > 0 ? Locks::model_and_inputs
                                                                           : Locks::model)) {
                return false;
            }
            if (!error && !again) {
                batches.succeeded(duration);
                done_ |= batch;
            }
            if (!error && !needs_upstream) {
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
    Caller caller_;
    Moment moment_;             // this transaction's locks
    std::vector<Oid> upstream_; // the models to bring to its snapshot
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

std::optional<RunError> run_model(Assessor& assessor, Oid relid, Caller caller) {
    ModelRun model_run(assessor, relid, caller);
    model_run.take();
    return model_run.error();
}

} // namespace strata
