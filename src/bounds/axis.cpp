#include "bounds/axis.h"

#include <numeric>

namespace strata::bounds {
namespace {

using core::kDay;

// An edge that strays further from its boundary is given up. That keeps the arithmetic from
// overflowing, and says how far before the model's start the rules of a zone can matter.
constexpr std::int32_t kFarthestDays = 5 * 366;

// No zone has a change before 1800, and none has a new rule after 3000.
constexpr core::Instant kFirstYear = -200 * 366 * kDay;
constexpr core::Instant kLastYear = 1000 * 366 * kDay;

// A reading this close to the start of a month is never moved by the clamping of a short month.
constexpr std::int64_t kNeverClamped = 27 * kDay;

bool is_near(core::Span span) {
    const auto within = [](core::Wide value, std::int64_t limit) {
        return -limit <= value && value <= limit;
    };
    return within(core::Wide{span.months} * 30, kFarthestDays) &&
           within(span.days, kFarthestDays) && within(span.micros, kFarthestDays * kDay) &&
           within(span.nominal(), kFarthestDays * kDay);
}

struct Extent {
    std::int64_t least;
    std::int64_t greatest;
};

// How far adding that many months can move a reading.
Extent length_of_months(std::int64_t months) {
    const std::int64_t years = std::abs(months) / 12;
    const std::int64_t rest = std::abs(months) % 12;
    const Extent length{(365 * years + 28 * rest) * kDay, (366 * years + 31 * rest) * kDay};
    return months < 0 ? Extent{-length.greatest, -length.least} : length;
}

// How far above a multiple of `width` a number can be that is `sample` plus a multiple of `period`.
Extent excess(core::Wide sample, std::int64_t period, std::int64_t width) {
    const std::int64_t common = std::gcd(period, width);
    const std::int64_t least = floor_mod(sample, common);
    return {least, least + width - common};
}

// The number of the month that a wall-clock reading lies in. Readings need no zone, so UTC serves.
core::IntervalNo month_of(core::WallClock reading) {
    const Clock plain(0);
    return core::Grid({.months = 1}, plain).floor(reading);
}

} // namespace

bool is_start_of_month(core::WallClock reading) {
    return core::is_finite(reading) && month_of(reading) != month_of(reading - 1);
}

std::optional<Edge> later(std::optional<Edge> edge, std::int64_t micros) {
    if (edge) {
        edge->shift.micros += micros;
    }
    return edge;
}

Axis::Axis(const TimeAxis& time_axis)
    : grid_(time_axis.grid),
      first_(grid_.floor(std::clamp(time_axis.start, kFirstYear, kLastYear))), clocks_(earliest()) {
}

core::Instant Axis::earliest() const {
    return grid_.boundary(first_) - (kFarthestDays + 2) * kDay;
}

// From `lower` grains after one boundary to `upper` grains after another, both included.
Window Axis::boundaries_apart(core::TimeType type, int lower, int upper) const {
    core::Span grain = grid_.grain();
    if (!is_near(grain) || (grain.months != 0 && !past_start_of_month({}))) {
        grain = {};
    }
    const auto edge = [&](int grains) {
        return Edge{type == core::TimeType::instant ? model_clock() : nullptr,
                    {grain.months * grains, grain.days * grains, grain.micros * grains}};
    };
    const Window window{edge(lower), later(edge(upper), 1)};
    return type == core::TimeType::date ? image(window, kFloorToDay) : window;
}

Window Axis::boundary(core::TimeType type) const {
    return boundaries_apart(type, 0, 0);
}

Window Axis::range(core::TimeType type) const {
    const Window point = boundary(type);
    return {point.lower, later(point.upper, -1)};
}

Window Axis::range_start(core::TimeType type) const {
    return boundaries_apart(type, 0, -1);
}

Window Axis::range_end(core::TimeType type) const {
    return boundaries_apart(type, 1, 0);
}

Window Axis::image(const Window& window, const Step& step) const {
    return map(window, step, Way::image);
}

Window Axis::preimage(const Window& window, const Step& step) const {
    return map(window, step, Way::preimage);
}

Window Axis::map(const Window& window, const Step& step, Way way) const {
    return {window.lower ? map(*window.lower, Side::lower, step, way) : std::nullopt,
            window.upper ? map(*window.upper, Side::upper, step, way) : std::nullopt};
}

std::optional<Edge> Axis::map(Edge edge, Side side, const Step& step, Way way) const {
    const int sign = way == Way::image ? 1 : -1;
    switch (step.kind) {
    case Step::Kind::to_reading:
    case Step::Kind::to_instant: {
        // A clock never shows a skipped reading, such as 02:30 in spring, but a timestamp can hold
        // one.
        const bool may_be_skipped = step.kind == Step::Kind::to_instant;
        edge = may_be_skipped == (way == Way::image)
                   ? to_instant(edge, side, *step.clock, may_be_skipped)
                   : to_reading(edge, side, *step.clock, may_be_skipped);
        break;
    }
    case Step::Kind::add:
        if (!is_near(step.span)) {
            return std::nullopt;
        }
        if (step.span.months != 0) {
            edge = add_months(edge, side, sign * step.span.months, way);
        }
        edge.shift.micros += sign * (step.span.days * kDay + step.span.micros);
        break;
    case Step::Kind::floor:
        edge = floor(edge, side, step, way);
        break;
    }

    // On a wall clock every day has 24 hours. Kept as days, they survive a conversion to instants.
    if (edge.clock == nullptr && grid_.follows_calendar()) {
        const std::int64_t days = core::floor_div(edge.shift.micros + kDay / 2, kDay);
        edge.shift.days += static_cast<std::int32_t>(days);
        edge.shift.micros -= days * kDay;
    }
    return is_near(edge.shift) ? std::optional(edge) : std::nullopt;
}

// Whether instants and readings always fall on the same side of an edge that lies `micros` from a
// boundary's time of day. A skipped reading is taken for the one a jump later, and may so cross it.
bool Axis::converts_exactly(std::int64_t micros, const Clock& clock, bool may_be_skipped) const {
    if (!grid_.follows_calendar()) {
        return false;
    }
    const core::WallClock reading = grid_.key(0, core::TimeType::wall_clock);
    const core::WallClock from = std::min(reading, reading + micros);
    const core::WallClock to = std::max(reading, reading + micros);

    // A shift in microseconds is the same on the wall clock as in elapsed time only if no clock
    // change falls within it or at either of its ends.
    const int touch = micros == 0 ? 0 : 1;
    return !clock.disturbs(from - touch, to + touch) &&
           !(may_be_skipped && clock.moves_skipped_to(from, to));
}

Edge Axis::to_reading(Edge edge, Side side, const Clock& clock, bool may_be_skipped) const {
    if (edge.clock != &clock) {
        edge.shift.micros += side == Side::lower ? clock.least_offset() : clock.greatest_offset();
        edge.read_in = &clock;
        return edge;
    }
    if (!converts_exactly(edge.shift.micros, clock, may_be_skipped && side == Side::lower)) {
        edge.shift.micros += side == Side::lower ? -clock.spread() : clock.spread();
    }
    return {nullptr, edge.shift};
}

Edge Axis::to_instant(Edge edge, Side side, const Clock& clock, bool may_be_skipped) const {
    if (edge.clock != nullptr) {
        edge.shift.micros -= side == Side::lower ? clock.greatest_offset() : clock.least_offset();
        return {edge.clock, edge.shift};
    }
    // The limit of "x <= boundary" lies one microsecond past the boundary. It converts as exactly
    // as
    // the boundary does, unless a clock change repeats that reading.
    const bool adds_one_instant = side == Side::upper && edge.shift.micros == 1 &&
                                  !clock.repeats(grid_.key(0, core::TimeType::wall_clock));
    if (!converts_exactly(adds_one_instant ? 0 : edge.shift.micros, clock,
                          may_be_skipped && side == Side::upper)) {
        edge.shift.micros += side == Side::lower ? -clock.spread() : clock.spread();
    }
    return {&clock, edge.shift};
}

// The edge's distance from the start of a month, if that is small and the same at every boundary.
std::optional<std::int64_t> Axis::past_start_of_month(const Edge& edge) const {
    const std::int64_t rest = edge.shift.days * kDay + edge.shift.micros;
    const bool counts_months = edge.clock == nullptr && grid_.grain().months != 0 &&
                               is_start_of_month(grid_.key(0, core::TimeType::wall_clock));
    return counts_months && std::abs(rest) < kNeverClamped ? std::optional(rest) : std::nullopt;
}

// Adding months keeps the order of dates, but not of times: the last days of a long month all fall
// on the last of a short one.
Edge Axis::add_months(Edge edge, Side side, std::int32_t months, Way way) const {
    const bool is_midnight = edge.clock == nullptr && edge.shift.is_zero() &&
                             grid_.follows_calendar() &&
                             grid_.key(0, core::TimeType::wall_clock) % kDay == 0;
    if (past_start_of_month(edge).value_or(-1) >= 0 ||
        (is_midnight && side == Side::lower && way == Way::image)) {
        edge.shift.months += months;
    } else {
        const Extent length = length_of_months(months);
        edge.shift.micros += side == Side::lower ? length.least : length.greatest;
    }
    return edge;
}

// The edge's values at any two boundaries differ by a multiple of this.
std::int64_t Axis::period_of(const Edge& edge) const {
    const core::Span grain = grid_.grain();
    const std::int64_t jump = edge.clock == nullptr ? 0 : edge.clock->common_jump();
    if (grid_.follows_calendar()) {
        return std::gcd(grain.days != 0 && edge.shift.months == 0 ? grain.days * kDay : kDay, jump);
    }
    return edge.clock == model_clock()
               ? grain.micros
               : std::gcd(grain.micros, std::gcd(jump, model_clock()->common_jump()));
}

// The image of [l, u) runs from floor(l) to floor(u - 1). The preimage is [ceil(l), ceil(u)).
Edge Axis::floor(Edge edge, Side side, const Step& step, Way way) const {
    const int last = way == Way::image && side == Side::upper ? 1 : 0;
    const auto rounding = [&](core::Wide sample, std::int64_t period, std::int64_t width) {
        const Extent gap = excess(way == Way::image ? sample : -sample, period, width);
        if (way == Way::image) {
            return side == Side::lower ? -gap.greatest : -gap.least;
        }
        return side == Side::lower ? gap.least : gap.greatest;
    };

    const std::int64_t fixed = step.span.days * kDay + step.span.micros;
    if (step.origin && step.span.months == 0) {
        const core::Wide sample = core::Wide{value_at(edge, first_)} - last - *step.origin;
        edge.shift.micros += rounding(sample, period_of(edge), fixed);
        return edge;
    }

    if (const auto rest = past_start_of_month(edge); rest && step.origin) {
        const int carry = way == Way::image ? (*rest - last < 0 ? -1 : 0) : (*rest > 0 ? 1 : 0);
        const std::int64_t months = edge.shift.months + carry;
        const core::IntervalNo sample =
            month_of(grid_.key(0, core::TimeType::wall_clock)) + months - month_of(*step.origin);
        const std::int64_t moved = rounding(sample, grid_.grain().months, step.span.months);
        return {nullptr, {.months = static_cast<std::int32_t>(months + moved), .micros = last}};
    }

    const bool stays = step.keeps_boundaries && edge.clock == model_clock() && edge.shift.is_zero();
    if (!stays && (side == Side::lower) == (way == Way::image)) {
        const std::int64_t longest = length_of_months(step.span.months).greatest + fixed +
                                     (step.clock == nullptr ? 0 : step.clock->spread());
        edge.shift.micros += side == Side::lower ? -longest : longest;
    }
    return edge;
}

std::int64_t Axis::value_at(const Edge& edge, core::IntervalNo n) const {
    const core::Span elapsed{.micros = edge.shift.micros};
    if (edge.clock == model_clock() && !grid_.follows_calendar()) {
        return core::advance(grid_.boundary(n), elapsed);
    }
    const core::WallClock reading = core::advance(grid_.key(n, core::TimeType::wall_clock),
                                                  {edge.shift.months, edge.shift.days, 0});
    return core::advance(edge.clock == nullptr ? reading : edge.clock->instant(reading), elapsed);
}

bool Axis::at_most(const Edge& a, const Edge& b) {
    std::int64_t lead = length_of_months(b.shift.months - a.shift.months).least +
                        (b.shift.days - a.shift.days) * kDay + b.shift.micros - a.shift.micros;
    if (a.clock != b.clock || a.shift.months != b.shift.months || a.shift.days != b.shift.days) {
        lead += a.clock == nullptr ? 0 : a.clock->least_offset();
        lead -= b.clock == nullptr ? 0 : b.clock->greatest_offset();
    }
    return lead >= 0;
}

// Both limits are true, so either may be kept. Comparing them at one boundary is enough to choose.
bool Axis::narrow(Window& window, const Window& other) const {
    const auto at = [&](const std::optional<Edge>& edge) { return value_at(*edge, first_); };
    const bool raises = other.lower && (!window.lower || at(other.lower) > at(window.lower));
    const bool lowers = other.upper && (!window.upper || at(other.upper) < at(window.upper));
    window = {raises ? other.lower : window.lower, lowers ? other.upper : window.upper};
    return raises || lowers;
}

bool Axis::holds(const Window& outer, const Window& inner) {
    return (!outer.lower || (inner.lower && at_most(*outer.lower, *inner.lower))) &&
           (!outer.upper || (inner.upper && at_most(*inner.upper, *outer.upper)));
}

Window Axis::hull(const Window& a, const Window& b) {
    Window both;
    for (const auto& [one, other] : {std::pair(a, b), std::pair(b, a)}) {
        if (one.lower && other.lower && at_most(*one.lower, *other.lower)) {
            both.lower = one.lower;
        }
        if (one.upper && other.upper && at_most(*other.upper, *one.upper)) {
            both.upper = one.upper;
        }
    }
    return both;
}

std::optional<core::Margins> Axis::margins(Window window, core::TimeType type,
                                           const Clock* clock) const {
    if (type == core::TimeType::date) {
        // The rows of a date arrive all through that day.
        window = preimage(window, kFloorToDay);
    }
    if (!window.is_closed()) {
        return std::nullopt;
    }
    if (type != core::TimeType::instant) {
        const bool may_be_skipped = type == core::TimeType::wall_clock || clock->spread() >= kDay;
        window = {to_instant(*window.lower, Side::lower, *clock, may_be_skipped),
                  to_instant(*window.upper, Side::upper, *clock, may_be_skipped)};
    }
    return core::Margins{margin(*window.lower, Side::lower), margin(*window.upper, Side::upper)};
}

// How far an edge on instants reaches out of the range, in the model's zone.
core::Span Axis::margin(Edge edge, Side side) const {
    const Clock& model = *model_clock();
    if (edge.clock != &model) {
        edge.shift.micros += side == Side::lower
                                 ? model.least_offset() - edge.clock->greatest_offset()
                                 : model.greatest_offset() - edge.clock->least_offset();
        edge.clock = &model;
    }
    const Edge own{.clock = &model};
    if (side == Side::lower ? at_most(own, edge) : at_most(edge, own)) {
        return {};
    }

    const int sign = side == Side::lower ? -1 : 1;
    core::Span span{std::max(sign * edge.shift.months, 0), std::max(sign * edge.shift.days, 0),
                    std::max<std::int64_t>(sign * edge.shift.micros, 0)};
    if (model.spread() == 0) {
        span.days += static_cast<std::int32_t>(span.micros / kDay);
        span.micros %= kDay;
    }
    return span;
}

} // namespace strata::bounds
