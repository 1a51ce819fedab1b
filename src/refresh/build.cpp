#include "refresh/build.h"

#include "catalog/change_times.h"
#include "catalog/lags.h"
#include "catalog/log.h"
#include "core/chain.h"
#include "model/access.h"
#include "pg/locks.h"
#include "pg/wait_point.h"
#include "plan/limits.h"
#include "publish/history_writer.h"
#include "publish/sharded.h"
#include "query/stored_query.h"
#include "refresh/links.h"
#include "refresh/log_entries.h"
#include "refresh/scope_choice.h"
#include "tracking/readers.h"

namespace strata {
namespace {

// To the models that read this one, what it has written is as old as the change that caused it.
// They may also have been waiting for this build, even if it has written nothing.
void pass_on_times(const Model& model, const RangeSet& intervals) {
    const Instant time = core::earliest(model.ledger.changed_at, intervals & model.ledger.filled());
    for (const catalog::Input& reader : catalog::readers_of(model.id())) {
        catalog::backdate_changes(reader.model, time);
        catalog::call_worker_for(reader.model);
    }
}

void record(Build& build, ScopeChoice& choice, const std::optional<Links>& links) {
    pass_on_times(build.model, build.scope.all());
    core::Ledger& ledger = build.model.ledger;
    ledger.record_success(build.scope.all(), build.outlook, build.model.definition.query_version);
    if (build.result.is_unfinished) {
        ledger.built -= build.scope.all();
    }
    if (links) {
        core::record_links(ledger, links->scope.whole, links->outdated);
    }
    choice.record();
    build.model.save();
}

// Calls `visit` for each stretch of adjacent intervals that are alike, with the rows written in it.
// A look that found nothing, at untracked inputs or at an open interval, is not worth an entry in a
// log.
void for_each_stretch(Build& build, const core::Debt& debt,
                      pg::FunctionRef<bool(IntervalNo, IntervalNo)> are_alike,
                      pg::FunctionRef<void(Range, core::Method, std::int64_t)> visit) {
    const auto is_mere_look = [&](const Slice& slice) {
        const auto reason = debt.at(slice.number);
        return (reason == core::Reason::untracked && !slice.changed()) ||
               (reason == core::Reason::partial && build.scope.untouched.contains(slice.number));
    };
    std::vector<Slice> slices = build.publisher.outcomes();
    std::erase_if(slices, is_mere_look);
    for (auto first = slices.begin(), end = first; first != slices.end(); first = end) {
        std::int64_t rows = 0;
        for (; end != slices.end() && end->method() == first->method() &&
               end->number - first->number == end - first && are_alike(first->number, end->number);
             ++end) {
            rows += end->written();
        }
        visit({first->number, first->number + (end - first)}, first->method(), rows);
    }
}

void log(Build& build, const ScopeChoice& choice, const core::Debt& debt, Instant started_at) {
    std::vector<catalog::LogEntry> entries;
    if (std::optional<pg::Report> error = choice.error()) {
        error->message = "could not build by key, and so built whole: " + error->message;
        entries.push_back(log_entry(build.model, build.scope.all().hull(), started_at, *error));
    }
    for_each_stretch(
        build, debt, [](IntervalNo, IntervalNo) { return true; },
        [&](Range intervals, core::Method method, std::int64_t rows) {
            entries.push_back(log_entry(build.model, intervals, started_at));
            entries.back().method = name_of(method);
            entries.back().rows = rows;
        });
    for (const auto& [intervals, warning] : build.auditor.warnings()) {
        entries.push_back(log_entry(build.model, intervals, started_at, warning));
    }
    catalog::append_log(build.model.id(), std::move(entries));
}

void log_builds(Build& build, const core::Debt& debt, const core::Changes& causes,
                Instant started_at) {
    const auto caused_by = [&](IntervalNo n) {
        std::vector<std::int64_t> inputs;
        for (const catalog::Input& input : build.model.inputs) {
            if (std::ranges::any_of(causes, [&](const auto& cause) {
                    return cause.first.is_of(input.input) && cause.second.contains(n);
                })) {
                inputs.push_back(input.input);
            }
        }
        return inputs;
    };
    const auto are_alike = [&](IntervalNo a, IntervalNo b) {
        return debt.at(a) == debt.at(b) && build.scope.extent_at(a) == build.scope.extent_at(b) &&
               caused_by(a) == caused_by(b);
    };
    std::vector<catalog::BuildEntry> entries;
    for_each_stretch(
        build, debt, are_alike, [&](Range intervals, core::Method method, std::int64_t rows) {
            const catalog::LogEntry times = log_entry(build.model, intervals, started_at);
            entries.push_back(
                {.from = times.from,
                 .to = times.to,
                 .started_at = started_at,
                 .duration = times.duration,
                 .query_time = {.micros = build.query_micros},
                 .reason = std::string(name_of(*debt.at(intervals.first))),
                 .caused_by = caused_by(intervals.first),
                 .scope = std::string(name_of(build.scope.extent_at(intervals.first))),
                 .method = std::string(name_of(method)),
                 .rows = rows});
        });
    catalog::append_builds(build.model.id(), std::move(entries));
}

std::vector<Work> work_of(Build& build, const ModelState& before, const core::Debt& debt) {
    const std::vector<Slice> slices = build.publisher.outcomes();
    std::vector<Work> work;
    for (const Range range : before.order_of_work(build.scope.all())) {
        for (auto slice = std::ranges::lower_bound(slices, range.first, {}, &Slice::number);
             slice != slices.end() && slice->number < range.end; ++slice) {
            work.push_back({build.model.id(), build.model.period(core::only(slice->number)),
                            *debt.at(slice->number), slice->method(), slice->written()});
        }
    }
    return work;
}

// Compute, audit, publish, record; and the swap last of all. Returns false if the inputs no longer
// cover the intervals, and then has changed nothing.
bool build_once(Build& build, ScopeChoice& choice, const std::optional<Links>& links,
                const core::Debt& debt, Instant started_at) {
    assume_owner_and_work_lock(build.model);
    Model& model = build.model;
    if (const std::optional<pg::Report> stuck = await_shard_commits(model)) {
        build.result.held_back = core::kAllIntervals;
        pg::raise(*stuck);
    }
    bool covered = true;
    const auto compute = [&] {
        covered = build.scope.all().empty() || Kind::of(model.definition).build(build);
    };
    if (model.time_axis) {
        compute(); // which names the batch that it is at
    } else {
        pg::with_context("refreshing " + model.describe(kWhole), compute);
    }
    if (covered) {
        build.publisher.announce();
        pg::wait_point("record");
        const core::Changes causes = model.ledger.causes;
        record(build, choice, links);
        compact_history(model);
        build.publisher.swap();
        pg::wait_point("swapped");
        log(build, choice, debt, started_at);
        log_builds(build, debt, causes, started_at);
    }
    return covered;
}

} // namespace

bool build_ready(Assessor& assessor, Oid relid, const RangeSet& wanted, BuildOptions options,
                 BuildResult& result, WorkSink sink) {
    for (bool built = false;;) {
        const ModelState& before = assessor.of(relid);
        const bool is_chained = before.model.ledger.is_chained;
        const RangeSet intervals =
            is_chained ? owed_links(before, wanted) : before.ready() & wanted;
        if (intervals.empty()) {
            return false;
        }
        check_interval_count(before.model, intervals);

        Model model = before.model;
        pg::lock_relation(relid, RowExclusiveLock);
        const Auditor auditor(model);
        std::vector<Work> work;
        const auto build_as_owner = [&] {
            const Instant started_at = pg::clock_now();
            check_stored_query(model);
            ScopeChoice choice(model, assessor, before.outlook, intervals);
            const std::optional<Links> links =
                is_chained ? std::optional(compute_links(before, wanted, result)) : std::nullopt;
            const Scope& scope = links ? links->scope : choice.scope();
            Build build{model,
                        assessor,
                        scope,
                        options,
                        result,
                        before.outlook,
                        auditor,
                        Publisher(model, scope, options.is_last),
                        choice.query_micros()};
            core::Debt debt = before.debt;
            if (links) {
                build.computed = links->rows;
                build.query_micros += links->query_micros;
                debt.set(scope.whole - debt.keys(), core::Reason::changed);
            }
            built = build_once(build, choice, links, debt, started_at);
            work = built ? work_of(build, before, debt) : std::vector<Work>{};
        };
        pg::with_scratch([&] {
            pg::with_snapshot(SnapshotMode::latest,
                              [&] { as_owner(model.definition, build_as_owner); });
        });
        std::ranges::for_each(work, sink);
        if (!built) {
            assessor.forget();
        }
        assessor.assess(std::move(model));
        if (built) {
            seal_old_intervals(assessor, relid);
            return true;
        }
    }
}

void seal_old_intervals(Assessor& assessor, Oid relid) {
    const ModelState& state = assessor.of(relid);
    if (state.sealable.empty()) {
        return;
    }
    Model model = state.model;
    core::Ledger& ledger = model.ledger;
    const Range captured = ledger.exact.keys().hull();
    ledger.closed |= state.sealable;
    ledger.exact.erase(state.sealable);
    model.save();
    if (ledger.exact.keys().hull() != captured) {
        tracking::invalidate_readers(model.definition);
    }
    assessor.assess(std::move(model));
}

void conclude(Assessor& assessor, Oid relid, bool has_built) {
    const ModelState& state = assessor.of(relid);
    Model model = state.model;
    catalog::Progress& progress = model.progress;
    core::Schedule schedule = catalog::load_schedule(relid, model.zone());

    // A scheduled time is served once every interval that had ended by then is built.
    Instant served = assessor.until();
    if (const RangeSet waiting = state.waiting(); !waiting.empty()) {
        const Instant end = model.time_axis
                                ? model.time_axis->grid.boundary(waiting.hull().first + 1)
                                : core::kDistantPast;
        served = std::min(served, core::advance(end, {.micros = -1}));
    }
    const bool is_served = !schedule.entries().empty() && core::is_finite(served) &&
                           schedule.is_due(progress.served_until, served);
    const bool has_recovered =
        progress.failures > 0 && (state.owed() & model.ledger.failures.keys()).empty();
    if (!has_built && !is_served && !has_recovered) {
        return;
    }

    progress.last_success = pg::clock_now();
    progress.served_until = std::max(progress.served_until, served);
    if (has_recovered) {
        progress.failures = 0;
        progress.failing_since = progress.retry_at = std::nullopt;
        progress.last_error = std::nullopt;
    }
    catalog::save_progress(progress);
    if (is_served) {
        schedule.serve(served);
        catalog::store_schedule(relid, schedule);
    }
    assessor.assess(std::move(model));
}

} // namespace strata
