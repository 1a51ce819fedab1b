// The grid: time cut into numbered intervals of one grain.
#pragma once

#include <optional>

#include "core/calendar.h"
#include "core/ranges.h"

namespace strata::core {

enum class GrainFault { not_positive, mixed, fractional, too_long };

// A grain is whole months, whole days or whole seconds, up to a thousand years.
std::optional<GrainFault> check_grain(Span grain);

// Whether every step of `coarse` is made of whole steps of `fine`, given a common origin.
bool is_multiple_of(Span coarse, Span fine);

// What a column's values mean: timestamptz, timestamp or date.
enum class TimeType { instant, wall_clock, date };

// A value of a time column: microseconds, or days for a date. Infinities are Instant's.
using TimeKey = std::int64_t;

// The instant at which a column's value begins, for a reader in the given zone.
Instant instant_of(TimeKey key, TimeType type, const Zone& zone);

class Grid {
public:
    // The origin defaults to local midnight of Monday 2001-01-01. The zone must outlive the grid.
    Grid(Span grain, const Zone& zone, std::optional<Instant> origin = std::nullopt);

    Span grain() const { return grain_; }
    const Zone& zone() const { return *zone_; }
    Instant origin() const { return origin_; }

    // Whether the grain is months or days, and so follows the zone's clock changes.
    bool follows_calendar() const { return grain_.micros == 0; }

    // Where interval n begins.
    Instant boundary(IntervalNo n) const;
    Period period(Range range) const { return {boundary(range.first), boundary(range.end)}; }

    // The same boundary as a value of a time column.
    TimeKey key(IntervalNo n, TimeType type) const;

    // The interval that holds the time, which is also the number of the last boundary up to it.
    IntervalNo floor(Instant time) const;

    // The first boundary at or after the time.
    IntervalNo ceil(Instant time) const;

    // The intervals that hold any part of the period.
    Range covering(Period period) const { return {floor(period.from), ceil(period.to)}; }

private:
    Span grain_;
    const Zone* zone_;
    Instant origin_;
    WallClock origin_reading_;
};

} // namespace strata::core
