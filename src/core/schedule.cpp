#include "core/schedule.h"

#include <algorithm>

namespace strata::core {

bool is_valid_every(Span every) {
    return !every.has_negative_part() && every.nominal() >= kSecond &&
           every.nominal() <= Span{.months = 12'000}.nominal();
}

// Always counted from the anchor, never from the occurrence before: that is what keeps the 31st
// from drifting to the 28th, and 02:30 from drifting to 03:30.
Instant Schedule::occurrence(const ScheduleEntry& entry, std::int64_t n) const {
    return n == 0 ? entry.anchor : advance(entry.anchor, *zone_, *entry.every, n);
}

Instant Schedule::next(const ScheduleEntry& entry, Instant after) const {
    if (!entry.every || !is_finite(entry.anchor) || after == kDistantFuture) {
        return entry.anchor >= after ? entry.anchor : kDistantFuture;
    }
    if (after == kDistantPast) {
        return after;
    }
    auto n = static_cast<std::int64_t>(
        floor_div(Wide{after} - entry.anchor, static_cast<std::int64_t>(entry.every->nominal())));
    while (occurrence(entry, n) >= after) {
        --n;
    }
    while (occurrence(entry, n) < after) {
        ++n;
    }
    return occurrence(entry, n);
}

std::optional<Instant> Schedule::next(Instant after) const {
    Instant earliest = kDistantFuture;
    for (const ScheduleEntry& entry : entries_) {
        earliest = std::min(earliest, next(entry, after));
    }
    return earliest == kDistantFuture ? std::nullopt : std::optional(earliest);
}

void Schedule::add(ScheduleEntry entry) {
    const auto is_same = [&](const ScheduleEntry& other) {
        if (other.every != entry.every || next(other, entry.anchor) != entry.anchor) {
            return false;
        }
        // Two entries can share one time and still differ. Monthly from January 31 includes
        // February 28, as does monthly from the 28th; daily at 02:30 fires at 03:30 when the clock
        // skips. So compare the next twelve occurrences too.
        for (std::int64_t n = 1; entry.every && n <= 12; ++n) {
            if (next(other, occurrence(entry, n)) != occurrence(entry, n)) {
                return false;
            }
        }
        return true;
    };
    if (std::none_of(entries_.begin(), entries_.end(), is_same)) {
        entries_.push_back(entry);
    }
}

bool Schedule::repeats_every(Span every) const {
    return std::any_of(entries_.begin(), entries_.end(),
                       [&](const ScheduleEntry& entry) { return entry.every == every; });
}

bool Schedule::is_due(Instant served_until, Instant now) const {
    const Instant unserved = is_finite(served_until) ? served_until + 1 : served_until;
    return entries_.empty() ||
           std::any_of(entries_.begin(), entries_.end(), [&](const ScheduleEntry& entry) {
               return entry.every ? next(entry, unserved) <= now
                                  : !entry.served && entry.anchor <= now;
           });
}

void Schedule::serve(Instant until) {
    for (ScheduleEntry& entry : entries_) {
        entry.served = entry.served || (!entry.every && entry.anchor <= until);
    }
}

bool Schedule::is_spent() const {
    return !entries_.empty() &&
           std::all_of(entries_.begin(), entries_.end(),
                       [](const ScheduleEntry& entry) { return entry.served; });
}

// Half a minute at first, so that a job that ticks every minute retries at its next tick.
std::int64_t back_off(std::int64_t failures) {
    if (failures <= 0) {
        return 0;
    }
    return std::min((30 * kSecond) << std::min<std::int64_t>(failures - 1, 7), kHour);
}

} // namespace strata::core
