#include "core/lag.h"

#include <algorithm>

#include "core/schedule.h"

namespace strata::core {
namespace {

constexpr std::int64_t kMillisecond = kSecond / 1000;

// The worker's first pause is a second, where a tick's is thirty.
constexpr std::int64_t kShareOfBackOff = 30;

constexpr std::int64_t kFirstStallPause = 10 * kMillisecond;
constexpr int kMostStallDoublings = 13; // to 82 seconds

// Well within the five seconds that DROP DATABASE waits for a process to leave.
constexpr std::int64_t kLongestSleep = kSecond;
constexpr std::int64_t kSleepWhilePrepared = 50 * kMillisecond;

// A waiting model takes this share of the worker's time. But what makes it due sooner, such as the
// end of an interval, is noticed within this share of its lag.
constexpr std::int64_t kWaitPerAssessment = 2'000;
constexpr std::int64_t kAssessmentsPerLag = 16;

// However often it is called, looking takes no more than a fifth of the worker's time.
constexpr std::int64_t kRestPerLook = 4;

constexpr std::int64_t kRestPerRefresh = 9;

} // namespace

std::int64_t pause_after(std::int64_t failures) {
    return back_off(failures) / kShareOfBackOff;
}

Instant Retry::by_worker() const {
    return advance(by_tick, {.micros = pause_after(failures) - back_off(failures)});
}

bool Retry::has_failed_since(Instant time) const {
    return failures > 0 && by_tick >= time + back_off(failures);
}

Retry Retry::after_try(Instant began, Instant ended) const {
    return {failures, ended + (ended - began) + back_off(failures)};
}

Instant end_of_rest(Instant began, Instant ended) {
    return std::max(began + kSecond, ended + kRestPerRefresh * (ended - began));
}

Instant due_by_time(Instant moment, std::optional<Instant> built) {
    return built ? std::max(moment, advance(*built, {.micros = kSecond})) : moment;
}

// Going back a month and forward again can end some days early, and so in the past.
Instant next_boundary(const Grid& grid, Range intervals, Span offset, Instant now) {
    const IntervalNo next =
        std::max(grid.floor(advance(now, grid.zone(), offset, -1)) + 1, intervals.first);
    if (next > intervals.end) {
        return kDistantFuture;
    }
    const Instant time = advance(grid.boundary(next), grid.zone(), offset);
    return time > now ? time : now + kMinute;
}

void Stalls::note_try(std::uint32_t model, Instant due, Instant now) {
    Try& last = last_tries_[model];
    last = {due, now, last.due == due ? std::min(last.repeats + 1, kMostStallDoublings) : 0};
}

Instant Stalls::postponed(std::uint32_t model, Instant due) const {
    const auto found = last_tries_.find(model);
    if (found == last_tries_.end() || found->second.due != due) {
        return due;
    }
    return found->second.ended + (kFirstStallPause << found->second.repeats);
}

Instant assessment_expires(Instant began, Instant ended, Instant due, Instant new_due) {
    if (!is_finite(due) || !is_finite(new_due)) {
        return kDistantPast;
    }
    return std::min({due, began + (new_due - began) / kAssessmentsPerLag,
                     began + (ended - began) * kWaitPerAssessment});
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
