// Instants, wall-clock times, and the arithmetic between them.
//
// Times count microseconds from 2000-01-01, as PostgreSQL's do. Arithmetic saturates: a result
// outside PostgreSQL's range of timestamps is an infinity, and an infinity stays what it is.
#pragma once

#include <cstdint>
#include <limits>

namespace strata::core {

using Instant = std::int64_t;   // a timestamptz
using WallClock = std::int64_t; // a timestamp: what a clock on the wall of some zone reads

// Wide enough for any product of a count and a length of time.
__extension__ using Wide = __int128;

constexpr Instant kDistantPast = std::numeric_limits<Instant>::min();
constexpr Instant kDistantFuture = std::numeric_limits<Instant>::max();

constexpr std::int64_t kSecond = 1'000'000;
constexpr std::int64_t kMinute = 60 * kSecond;
constexpr std::int64_t kHour = 60 * kMinute;
constexpr std::int64_t kDay = 24 * kHour;

constexpr bool is_finite(Instant time) {
    return time != kDistantPast && time != kDistantFuture;
}

// Division that rounds toward negative infinity. The divisor is positive.
template <typename T>
constexpr T floor_div(T dividend, std::int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

// An SQL interval: months and days follow the calendar, microseconds elapse.
struct Span {
    std::int32_t months = 0;
    std::int32_t days = 0;
    std::int64_t micros = 0;

    bool operator==(const Span&) const = default;
    Span operator+(Span other) const {
        return {months + other.months, days + other.days, micros + other.micros};
    }

    bool is_zero() const { return *this == Span{}; }
    bool has_negative_part() const { return months < 0 || days < 0 || micros < 0; }

    // Microseconds, for an average month and a 24-hour day.
    Wide nominal() const;
};

// The half-open stretch of time [from, to).
struct Period {
    Instant from = kDistantPast;
    Instant to = kDistantFuture;

    bool operator==(const Period&) const = default;
};

// The rules of a time zone. The server supplies them; tests make their own.
class Zone {
public:
    // What to add to a finite instant to get the wall clock.
    virtual std::int64_t offset_at(Instant time) const = 0;

    WallClock wall_clock(Instant time) const;

    // A reading that a clock change repeats means its first occurrence, so that a day begins when
    // its date first shows. One that a change skips is read by the clock as it ran before.
    Instant instant(WallClock reading) const;

protected:
    ~Zone() = default;
};

// reading + times * span. A day that the resulting month lacks becomes that month's last.
WallClock advance(WallClock reading, Span span, std::int64_t times = 1);

// time + times * span, with months and days taken on the zone's calendar.
Instant advance(Instant time, const Zone& zone, Span span, std::int64_t times = 1);

} // namespace strata::core
