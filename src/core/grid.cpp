#include "core/grid.h"

namespace strata::core {
namespace {

constexpr WallClock kDefaultOrigin = 366 * kDay;
constexpr Span kLongestGrain{.months = 12'000};

} // namespace

std::optional<GrainFault> check_grain(Span grain) {
    if (grain.is_zero() || grain.has_negative_part()) {
        return GrainFault::not_positive;
    }
    if (grain.nominal() > kLongestGrain.nominal()) {
        return GrainFault::too_long;
    }
    if ((grain.months != 0 ? 1 : 0) + (grain.days != 0 ? 1 : 0) + (grain.micros != 0 ? 1 : 0) > 1) {
        return GrainFault::mixed;
    }
    if (grain.micros % kSecond != 0) {
        return GrainFault::fractional;
    }
    return std::nullopt;
}

bool is_multiple_of(Span coarse, Span fine) {
    if (fine.months != 0) {
        return coarse.months != 0 && coarse.months % fine.months == 0;
    }
    if (fine.days != 0 && coarse.micros != 0) {
        return false;
    }
    // Months have nothing longer than a day in common.
    const Wide length = coarse.months != 0 ? kDay : coarse.nominal();
    return length % fine.nominal() == 0;
}

Instant instant_of(TimeKey key, TimeType type, const Zone& zone) {
    if (type == TimeType::instant || !is_finite(key)) {
        return key;
    }
    return zone.instant(type == TimeType::date ? advance(0, {.days = 1}, key) : key);
}

Grid::Grid(Span grain, const Zone& zone, std::optional<Instant> origin)
    : grain_(grain), zone_(&zone), origin_(zone.instant(kDefaultOrigin)),
      origin_reading_(kDefaultOrigin) {
    // Counted from an infinity, all boundaries would be one and floor() would search for ever. So
    // an infinite origin is none, and the reading of a finite one is not allowed to saturate.
    if (origin && is_finite(*origin)) {
        origin_ = *origin;
        origin_reading_ = *origin + zone.offset_at(*origin);
    }
}

Instant Grid::boundary(IntervalNo n) const {
    return follows_calendar() ? zone_->instant(advance(origin_reading_, grain_, n))
                              : advance(origin_, grain_, n);
}

TimeKey Grid::key(IntervalNo n, TimeType type) const {
    if (type == TimeType::instant) {
        return boundary(n);
    }
    // Not by way of the instant: a clock change can skip midnight, and the day still begins there.
    const WallClock reading =
        follows_calendar() ? advance(origin_reading_, grain_, n) : zone_->wall_clock(boundary(n));
    return type == TimeType::date && is_finite(reading) ? floor_div(reading, kDay) : reading;
}

IntervalNo Grid::floor(Instant time) const {
    if (!is_finite(time)) {
        return time == kDistantPast ? kBeforeAll : kAfterAll;
    }
    auto n = static_cast<IntervalNo>(
        floor_div(Wide{time} - origin_, static_cast<std::int64_t>(grain_.nominal())));
    if (follows_calendar()) {
        // Months and days stray from their nominal length by less than one of them.
        while (boundary(n) > time) {
            --n;
        }
        while (boundary(n + 1) <= time) {
            ++n;
        }
    }
    return n;
}

IntervalNo Grid::ceil(Instant time) const {
    const IntervalNo n = floor(time);
    return is_finite(time) && boundary(n) < time ? n + 1 : n;
}

} // namespace strata::core
