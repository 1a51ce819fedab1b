// Looking in: what the views and the read-only functions show of a model.
#pragma once

#include "core/timeline.h"
#include "plan/assessor.h"

namespace strata {

// Those that the current user may see, as the calling statement sees them.
// Each after those that it reads, so that their definitions can be run in this order.
std::vector<Oid> visible_models();

// An assessor for the views: as of now, by the calling statement's snapshot.
Assessor assessor_for_readers();

// With its label, a line this wide fits an 80-column terminal in psql's expanded display.
constexpr int kStatusWidth = 60;

struct Status {
    std::string state{};
    Oid blocked_by = InvalidOid;
    Instant since = core::kDistantPast;
    Instant upper = core::kDistantFuture;
    std::int64_t owed = 0;
    std::optional<Instant> next_refresh{};
    std::optional<std::string> last_error{};
    std::string timeline{};
    std::optional<Instant> retry_at{};
    std::vector<Oid> holds_up{};
};

Status status_of(Assessor& assessor, Oid relid);

struct IntervalStatus {
    Range intervals;
    core::IntervalState state;
    std::optional<core::Reason> reason;
    std::optional<std::int64_t> query_version;
    std::optional<core::Failure> failure;
};

// One call for each interval, or for a whole stretch if it has more than strata.max_intervals.
void list_intervals(const ModelState& subject, pg::FunctionRef<void(const IntervalStatus&)> visit);

struct Gap {
    core::Period period;
    const char* reason;
};

std::vector<Gap> gaps(Oid relid);
void assert_covered(Oid relid, core::Period period);

} // namespace strata
