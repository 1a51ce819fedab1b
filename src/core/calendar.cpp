#include "core/calendar.h"

#include <algorithm>
#include <chrono>

namespace strata::core {
namespace {

// PostgreSQL's timestamps run from 4714 BC to AD 294276.
constexpr Instant kEarliest = -211'813'488'000'000'000;
constexpr Instant kEnd = 9'223'371'331'200'000'000;

// The Gregorian calendar repeats every 400 years, which keeps std::chrono's years in range.
constexpr std::int64_t kDaysPerEra = 146'097;
constexpr std::int64_t kMonthsPerEra = 4'800;

Instant saturate(Wide time) {
    if (time < kEarliest) {
        return kDistantPast;
    }
    return time >= kEnd ? kDistantFuture : static_cast<Instant>(time);
}

Wide add_months(WallClock reading, Wide count) {
    namespace chrono = std::chrono;
    constexpr chrono::sys_days kEpoch = chrono::year{2000} / 1 / 1;

    const std::int64_t day = floor_div(reading, kDay);
    const std::int64_t day_of_era = day - floor_div(day, kDaysPerEra) * kDaysPerEra;
    const Wide eras = floor_div(count, kMonthsPerEra);

    const chrono::sys_days from = kEpoch + chrono::days{day_of_era};
    chrono::year_month_day to = chrono::year_month_day{from} +
                                chrono::months{static_cast<int>(count - eras * kMonthsPerEra)};
    if (!to.ok()) {
        to = to.year() / to.month() / chrono::last;
    }
    const Wide days = eras * kDaysPerEra + (chrono::sys_days{to} - from).count();

    // Twice the whole range of timestamps saturates whatever is added to it afterwards.
    constexpr Wide kFar = 2 * (kEnd / kDay);
    return reading + std::clamp(days, -kFar, kFar) * kDay;
}

} // namespace

Wide Span::nominal() const {
    constexpr std::int64_t kMonth = kDaysPerEra * (kDay / kMonthsPerEra);
    return Wide{months} * kMonth + Wide{days} * kDay + micros;
}

WallClock Zone::wall_clock(Instant time) const {
    return is_finite(time) ? saturate(Wide{time} + offset_at(time)) : time;
}

Instant Zone::instant(WallClock reading) const {
    if (!is_finite(reading)) {
        return reading;
    }
    // No offset exceeds a day and no zone changes twice in two, so there are two candidates.
    const std::int64_t before = offset_at(reading - kDay);
    const std::int64_t after = offset_at(reading + kDay);
    const bool changed = before != after && offset_at(reading - before) != before &&
                         offset_at(reading - after) == after;
    return saturate(Wide{reading} - (changed ? after : before));
}

WallClock advance(WallClock reading, Span span, std::int64_t times) {
    if (!is_finite(reading)) {
        return reading;
    }
    constexpr Wide kFar = Wide{1} << 64;
    const Wide shifted =
        span.months == 0 ? reading : add_months(reading, Wide{span.months} * times);
    const Wide days = std::clamp(Wide{span.days} * times, -kFar, kFar);
    return saturate(shifted + days * kDay + Wide{span.micros} * times);
}

Instant advance(Instant time, const Zone& zone, Span span, std::int64_t times) {
    if (is_finite(time) && (span.months != 0 || span.days != 0)) {
        // Not wall_clock(): near the ends of time that is an infinity, from which nothing returns.
        const WallClock reading = time + zone.offset_at(time);
        time = zone.instant(advance(reading, {span.months, span.days, 0}, times));
    }
    return advance(time, {0, 0, span.micros}, times);
}

} // namespace strata::core
