#include "core/lag.h"

#include <algorithm>

#include "core/schedule.h"

namespace strata::core {
namespace {

constexpr std::int64_t kMillisecond = kSecond / 1000;

// With a change, the first rest is a second and not thirty.
constexpr std::int64_t kShareOfRest = 30;

constexpr std::int64_t kFirstStallPause = 10 * kMillisecond;
constexpr int kMostStallRepeats = 9;

// Well within the five seconds that DROP DATABASE waits for a process to leave.
constexpr std::int64_t kLongestSleep = kSecond;
constexpr std::int64_t kSleepWhilePrepared = 50 * kMillisecond;

// However often it is called, looking takes no more than a fifth of the worker's time.
constexpr std::int64_t kRestPerLook = 4;

} // namespace

Instant time_to_retry(std::int64_t failures, Instant retry_at, Instant newest_change, Instant now) {
    if (retry_at <= now) {
        return retry_at;
    }
    const Instant tried_at = retry_at - back_off(failures);
    return newest_change > tried_at ? tried_at + back_off(failures) / kShareOfRest : kDistantFuture;
}

void Stalls::note_try(std::uint32_t model, Instant due, Instant now) {
    Try& last = last_tries_[model];
    last = {due, now, last.due == due ? last.repeats + 1 : 0};
}

Instant Stalls::postponed(std::uint32_t model, Instant due) const {
    const auto found = last_tries_.find(model);
    if (found == last_tries_.end() || found->second.due != due) {
        return due;
    }
    const Try& last = found->second;
    return last.repeats >= kMostStallRepeats ? kDistantFuture
                                             : last.ended + (kFirstStallPause << last.repeats);
}

NextLook next_look(const Findings& findings) {
    const Instant rested = findings.ended + kRestPerLook * (findings.ended - findings.began);
    const Instant if_called = std::max(rested, findings.soonest_new_due);
    Instant at_latest = std::min(findings.next_due, findings.ended + kLongestSleep);
    if (findings.has_prepared) {
        at_latest = std::min(at_latest, std::max(if_called, findings.ended + kSleepWhilePrepared));
    }
    return {std::min(if_called, at_latest), at_latest};
}

} // namespace strata::core
