// Schedules: when a model is due, and how long a failing one rests.
#pragma once

#include <optional>
#include <vector>

#include "core/calendar.h"

namespace strata::core {

// From a second to a thousand years, with no negative part. Parts may be mixed.
bool is_valid_every(Span every);

// The times anchor + n * every, for every integer n; or, without `every`, the anchor alone.
struct ScheduleEntry {
    std::optional<Span> every;
    Instant anchor = 0;
    bool served = false; // a single time for which a refresh has succeeded
};

class Schedule {
public:
    Schedule(std::vector<ScheduleEntry> entries, const Zone& zone)
        : entries_(std::move(entries)), zone_(&zone) {}

    const std::vector<ScheduleEntry>& entries() const { return entries_; }

    // Adds an entry, unless one that gives the same times is there.
    void add(ScheduleEntry entry);
    bool repeats_every(Span every) const;

    // The earliest scheduled time at or after the given one.
    std::optional<Instant> next(Instant after) const;

    // Whether a scheduled time up to `now` is still unserved. A model without entries is always
    // due. `served_until` is the time up to which its last success did all that was asked.
    bool is_due(Instant served_until, Instant now) const;

    // Records a success that did all that was asked up to the given time.
    void serve(Instant until);

    // Whether it will never be due again.
    bool is_spent() const;

private:
    Instant occurrence(const ScheduleEntry& entry, std::int64_t n) const;
    Instant next(const ScheduleEntry& entry, Instant after) const;

    std::vector<ScheduleEntry> entries_;
    const Zone* zone_;
};

// How long to leave a model alone after so many failed runs in a row.
std::int64_t back_off(std::int64_t failures);

} // namespace strata::core
