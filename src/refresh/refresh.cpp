#include "refresh/refresh.h"

#include "model/options.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/settings.h"
#include "publish/history_writer.h"
#include "query/stored_query.h"

namespace strata {
namespace {

void record(Build& build) {
    core::Ledger& ledger = build.model.ledger;
    ledger.record_success(build.intervals, build.outlook, build.model.definition.query_version);
    if (build.errand.is_unfinished) {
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
        record(build);
        compact_history(model);
        build.publisher.swap();
        log(build, before.debt, started_at);
    }
    return covered;
}

} // namespace

void check_until(Instant until) {
    if (until > pg::clock_now()) {
        pg::raise(
            {.code = ERRCODE_INVALID_PARAMETER_VALUE,
             .message = "until is in the future",
             .detail = "An interval that has not ended would be recorded as whole.",
             .hint = "Leave it out to mean now. allow_partial => true builds the open interval."});
    }
    require_finite("until", until);
}

void check_interval_count(const Model& model, const RangeSet& intervals) {
    if (intervals.size() > pg::settings::max_intervals) {
        pg::raise({.code = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                   .message = fmt(
                       "{} intervals of model \"{}\" are more than the {} that one call takes on",
                       intervals.size(), model.name(), pg::settings::max_intervals),
                   .hint = "Check its start and grain. Go in steps with an earlier until, or raise "
                           "strata.max_intervals."});
    }
}

catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at) {
    catalog::LogEntry entry{.started_at = started_at,
                            .duration = {.micros = pg::clock_now() - started_at}};
    if (const std::optional<core::Period> period = model.period(intervals)) {
        entry.from = period->from;
        entry.to = period->to;
    }
    return entry;
}

catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at,
                            const pg::Report& report) {
    const auto unless_empty = [](const std::string& text) {
        return text.empty() ? std::nullopt : std::optional(text);
    };
    catalog::LogEntry entry = log_entry(model, intervals, started_at);
    entry.sqlstate = unpack_sql_state(report.code);
    entry.message = report.message;
    entry.detail = unless_empty(report.detail);
    entry.hint = unless_empty(report.hint);
    return entry;
}

bool build_ready(Assessor& assessor, Oid relid, const RangeSet& wanted, Errand& errand,
                 WorkSink sink) {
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
            Build build{model,
                        assessor,
                        intervals,
                        errand,
                        before.outlook,
                        Auditor(model),
                        Publisher(model, intervals, errand.is_last)};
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
    catalog::store(relid, std::vector{progress});
    if (is_served) {
        schedule.serve(served);
        catalog::store_schedule(relid, schedule);
    }
    assessor.assess(std::move(model));
}

void plan(Oid target, Instant until, WorkSink sink) {
    check_until(until);
    read_model(target);
    Assessor assessor(until, SnapshotMode::statement, pg::open_transactions());
    for (const Oid relid : with_upstream(target, SnapshotMode::statement)) {
        const ModelState& state = assessor.of(relid);
        const RangeSet ready = state.ready();
        const Model& model = state.model;
        check_interval_count(model, ready);
        if (may_see(relid) || may_refresh(relid)) {
            for (const Range range : core::order_of_work(ready, model.ledger.failures)) {
                for (IntervalNo n = range.first; n < range.end; ++n) {
                    sink({relid, model.period(core::only(n)), *state.debt.at(n)});
                }
            }
        }
        // Those that read it are planned as they will be once it has done all this.
        assessor.suppose_built(relid);
    }
}

void refresh(Oid target, Instant until, bool upstream, WorkSink sink) {
    pg::require_writable("refresh");
    pg::require_read_committed("refresh");
    check_until(until);
    require_may_refresh(target);
    const std::vector<Oid> models =
        upstream ? with_upstream(target, SnapshotMode::latest) : std::vector{target};

    // All at once and in one order, so that two refreshes of overlapping graphs cannot deadlock.
    std::vector<Oid> by_oid = models;
    std::sort(by_oid.begin(), by_oid.end());
    std::for_each(by_oid.begin(), by_oid.end(), require_may_refresh);
    for (const Oid relid : by_oid) {
        pg::lock(relid, pg::ModelLock::work);
    }

    Assessor assessor(until, SnapshotMode::latest, pg::open_transactions());
    for (const Oid relid : models) {
        Errand errand{.is_last = relid == target};
        assessor.assess(lock_model(relid));
        conclude(assessor, relid, build_ready(assessor, relid, core::kAllIntervals, errand, sink));
    }
}

} // namespace strata
