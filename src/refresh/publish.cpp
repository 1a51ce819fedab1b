#include "refresh/publish.h"

#include "catalog/change_times.h"
#include "catalog/lags.h"
#include "catalog/log.h"
#include "core/chain.h"
#include "model/access.h"
#include "pg/wait_point.h"
#include "publish/history_writer.h"
#include "publish/sharded.h"
#include "refresh/log_entries.h"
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

// A mark stays only for an interval that may yet be patched. For any other it becomes plain.
void consume_marks(Build& build, const BuildPlan& plan, const Computed& computed) {
    Model& model = build.model;
    core::Ledger& ledger = model.ledger;
    const RangeSet built = build.scope.all();
    const Range captured_before = ledger.exact.keys().hull();
    ledger.dismiss(computed.dismissed);
    ledger.exact.erase(built | capture::doubted(plan.marks));
    if (plan.digest) {
        ledger.exact.set(built, *plan.digest);
    }
    const RangeSet left =
        core::all_intervals_of(capture::changes_in(plan.marks)) - built - computed.dismissed;
    if (!left.empty()) {
        ledger.exact.erase(build.assessor.afresh().assess(model).uncovered);
        ledger.note_change(left - ledger.exact.keys());
    }
    capture::consume(model.id(), plan.marks, left & ledger.exact.keys());
    if (ledger.exact.keys().hull() != captured_before) {
        tracking::invalidate_readers(model.definition);
    }
}

void record(Build& build, const BuildPlan& plan, const Computed& computed) {
    Model& model = build.model;
    const RangeSet built = build.scope.all();
    pass_on_times(model, built);
    model.ledger.record_success(built, build.outlook, model.definition.query_version);
    if (build.result.is_unfinished) {
        model.ledger.built -= built;
    }
    if (computed.links) {
        core::record_links(model.ledger, built, computed.outdated);
    }
    store_partials(model, computed);

    consume_marks(build, plan, computed);
    computed.trial.conclude(computed.scope);
    model.save();
}

// Calls `visit` for each stretch of adjacent intervals that are alike, with the rows written in it.
// A look that found nothing is not worth an entry in a log: a poll of untracked inputs, a cursor
// model's look for new rows, or one at an open interval that no change has reached.
void for_each_stretch(Build& build, const core::Debt& debt,
                      pg::FunctionRef<bool(IntervalNo, IntervalNo)> are_alike,
                      pg::FunctionRef<void(Range, core::Method, std::int64_t)> visit) {
    const auto is_mere_look = [&](const Slice& slice) {
        const auto reason = debt.at(slice.number);
        return (reason == core::Reason::untracked && !slice.changed() &&
                (build.options.is_poll || build.model.traits().accumulates)) ||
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

void log(Build& build, std::optional<pg::Report> error, const core::Debt& debt,
         Instant started_at) {
    std::vector<catalog::LogEntry> entries;
    if (error) {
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

} // namespace

bool publish_build(Build& build, const BuildPlan& plan, const Computed& computed,
                   const core::Debt& debt, Instant started_at) {
    Model& model = build.model;
    assume_owner_and_work_lock(model);
    if (const std::optional<pg::Report> stuck = await_shard_commits(model)) {
        build.result.held_back = core::kAllIntervals;
        pg::raise(*stuck);
    }
    for (auto& [cause, intervals] : model.ledger.causes) {
        for (const auto& [input, unreached] : computed.unreached) {
            intervals -= cause.is_of(input) ? unreached : RangeSet();
        }
    }
    bool is_covered = true;
    const auto write = [&] {
        is_covered = build.scope.all().empty() || Kind::of(model.definition).build(build);
    };
    if (model.time_axis) {
        write(); // which names the batch that it is at
    } else {
        pg::with_context("refreshing " + model.describe(kWhole), write);
    }
    if (!is_covered) {
        return false;
    }
    build.publisher.announce();
    pg::wait_point("record");
    const core::Changes causes = model.ledger.causes;
    record(build, plan, computed);
    compact_history(model);
    build.publisher.swap();
    pg::wait_point("swapped");
    log(build, computed.error, debt, started_at);
    log_builds(build, debt, causes, started_at);
    return true;
}

} // namespace strata
