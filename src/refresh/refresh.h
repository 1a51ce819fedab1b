// Planning and refreshing within the caller's transaction.
#pragma once

#include "kinds/kind.h"

namespace strata {

// An interval that is owed, or has been built.
struct Work {
    Oid model = InvalidOid;
    std::optional<core::Period> period{};
    core::Reason reason = core::Reason::missing;
    core::Method method = core::Method::unchanged;
    std::int64_t rows = 0;
};

using WorkSink = pg::FunctionRef<void(const Work&)>;

// Refuses a time that has not come yet.
void check_until(Instant until);

// Refuses more intervals than strata.max_intervals.
void check_interval_count(const Model& model, const RangeSet& intervals);

void plan(Oid target, Instant until, WorkSink sink);
void refresh(Oid target, Instant until, bool upstream, WorkSink sink);

// The steps of a refresh, which `run` takes too. The survey has assessed the model under its lock,
// and afterwards knows what it has become.

// Builds those of the wanted intervals that are ready, and returns whether there were any.
bool build_ready(Assessor& assessor, Oid relid, const RangeSet& wanted, Errand& errand,
                 WorkSink sink);

// Notes that the model has done all it could: its schedule is served and its failures are over.
void conclude(Assessor& assessor, Oid relid, bool has_built);

catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at);
catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at,
                            const pg::Report& report);

} // namespace strata
