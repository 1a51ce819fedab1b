#include "plan/limits.h"

#include "model/options.h"
#include "pg/settings.h"

namespace strata {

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

} // namespace strata
