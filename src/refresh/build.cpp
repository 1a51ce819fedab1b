#include "refresh/build.h"

#include "catalog/log.h"
#include "model/access.h"
#include "pg/locks.h"
#include "pg/wait_point.h"
#include "plan/limits.h"
#include "publish/history_writer.h"
#include "query/stored_query.h"
#include "refresh/log_entries.h"

namespace strata {
namespace {

void record(Build& build) {
    core::Ledger& ledger = build.model.ledger;
    ledger.record_success(build.intervals, build.outlook, build.model.definition.query_version);
    if (build.result.is_unfinished) {
        ledger.built -= build.intervals;
    }
    build.model.save();
}

// One entry for each stretch of intervals that went the same way. A look that found nothing is not
// worth one.
void log(Build& build, const core::Debt& debt, Instant started_at) {
    std::vector<catalog::LogEntry> entries;
    const std::span<Slice> slices = build.publisher.slices().all();
    for (auto first = slices.begin(), end = first; first != slices.end(); first = end) {
        std::int64_t rows = 0;
        for (; end != slices.end() && end->method() == first->method() &&
               end->number - first->number == end - first;
             ++end) {
            rows += end->written();
        }
        if (first->changed() || debt.at(first->number) != core::Reason::untracked) {
            entries.push_back(
                log_entry(build.model, {first->number, first->number + (end - first)}, started_at));
            entries.back().method = name_of(first->method());
            entries.back().rows = rows;
        }
    }
    for (const auto& [intervals, warning] : build.auditor.warnings()) {
        entries.push_back(log_entry(build.model, intervals, started_at, warning));
    }
    catalog::append_log(build.model.id(), std::move(entries));
}

void report(Build& build, const ModelState& before, WorkSink sink) {
    for (const Range range : core::order_of_work(build.intervals, before.model.ledger.failures)) {
        for (const Slice& slice : build.publisher.slices().in(range)) {
            sink({build.model.id(), build.model.period(core::only(slice.number)),
                  *before.debt.at(slice.number), slice.method(), slice.written()});
        }
    }
}

// Compute, audit, publish, record; and the swap last of all. Returns false if the inputs no longer
// cover the intervals, and then has changed nothing.
bool build_once(Build& build, const ModelState& before) {
    assume_owner_and_work_lock(build.model);
    Model& model = build.model;
    const Instant started_at = pg::clock_now();
    check_stored_query(model);

    bool covered = false;
    const auto compute = [&] { covered = Kind::of(model.definition).build(build); };
    if (model.time_axis) {
        compute(); // which names the batch that it is at
    } else {
        pg::with_context("refreshing " + model.describe(kWhole), compute);
    }
    if (covered) {
        build.publisher.announce();
        pg::wait_point("record");
        record(build);
        compact_history(model);
        build.publisher.swap();
        pg::wait_point("swapped");
        log(build, before.debt, started_at);
    }
    return covered;
}

} // namespace

bool build_ready(Assessor& assessor, Oid relid, const RangeSet& wanted, BuildOptions options,
                 BuildResult& result, WorkSink sink) {
    for (bool built = false;;) {
        const ModelState& before = assessor.of(relid);
        const RangeSet intervals = before.ready() & wanted;
        if (intervals.empty()) {
            return false;
        }
        check_interval_count(before.model, intervals);

        Model model = before.model;
        pg::lock_relation(relid, RowExclusiveLock);
        pg::with_scratch([&] {
            Build build{model,          assessor,
                        intervals,      options,
                        result,         before.outlook,
                        Auditor(model), Publisher(model, intervals, options.is_last)};
            pg::with_snapshot(SnapshotMode::latest, [&] {
                as_owner(model.definition, [&] { built = build_once(build, before); });
            });
            if (built) {
                report(build, before, sink);
            }
        });
        if (!built) {
            assessor.forget();
        }
        assessor.assess(std::move(model));
        if (built) {
            return true;
        }
    }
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
