#include "core/reach.h"

namespace strata::core {
namespace {

// An interval that passes a test which the one before it fails. Calendar arithmetic has no exact
// inverse (four days of January plus a month are one day of February), so the inverse gives a guess
// and a search around it gives the answer.
template <typename Test>
IntervalNo first_passing(IntervalNo guess, const Test& passes) {
    IntervalNo low = guess - 1;
    IntervalNo high = guess;
    for (IntervalNo step = 1; low > kBeforeAll && passes(low); step *= 2) {
        high = low;
        low = std::max(low - step, kBeforeAll);
    }
    for (IntervalNo step = 1; high < kAfterAll && !passes(high); step *= 2) {
        low = high;
        high = std::min(high + step, kAfterAll);
    }
    while (high - low > 1) {
        const IntervalNo middle = low + (high - low) / 2;
        (passes(middle) ? high : low) = middle;
    }
    return high;
}

bool follows_calendar(Span margin) {
    return margin.months != 0 || margin.days != 0;
}

// Calendar arithmetic does not keep order: a month before March 29 at 23:00 is February 28 at
// 23:00, and a month before the next hour is February 28 at 00:00. A clock change does the same on
// a smaller scale. This is how many intervals apart two can be whose reads are out of order.
std::int64_t disorder(Span margin, Span grain) {
    if (!follows_calendar(margin)) {
        return 0;
    }
    const std::int64_t days = margin.months != 0 ? 5 : 2;
    return days * kDay / static_cast<std::int64_t>(grain.nominal()) + 1;
}

// The intervals n of the range at which edge(n) does not keep pace with edge(n - 1), in order.
// Between two of them the edges rise.
template <typename Edge>
std::vector<IntervalNo> jumps(Range range, Span grain, const Edge& edge) {
    // No jump is undone by another this soon.
    constexpr std::int64_t kSteadyTime = 30 * kMinute;

    const auto length = static_cast<std::int64_t>(grain.nominal());
    const auto keeps_pace = [&](IntervalNo from, IntervalNo to) {
        const Wide rise = Wide{edge(to)} - edge(from);
        return rise == Wide{to - from} * length || (rise == 0 && !is_finite(edge(to)));
    };
    const std::int64_t stride = std::max<std::int64_t>(kSteadyTime / length, 1);

    std::vector<IntervalNo> found;
    for (IntervalNo from = range.first - 1; from < range.end - 1;) {
        IntervalNo to = std::min(from + stride, range.end - 1);
        if (!keeps_pace(from, to)) {
            while (to - from > 1) {
                const IntervalNo middle = from + (to - from) / 2;
                (keeps_pace(from, middle) ? from : to) = middle;
            }
            found.push_back(to);
        }
        from = to;
    }
    return found;
}

// The second showing of the time's reading, if a clock change repeats it.
Instant last_showing(Instant time, const Zone& zone) {
    if (!is_finite(time)) {
        return time;
    }
    const std::int64_t later_offset = zone.offset_at(time + kDay);
    const std::int64_t set_back = zone.offset_at(time) - later_offset;
    return set_back > 0 && zone.offset_at(time + set_back) == later_offset ? time + set_back : time;
}

// Boundary n moved outward by a margin, as far as any query can take it. Where a clock change
// skips the boundary, a timestamptz counts from the reading it has and a date or timestamp from the
// one it would have had. Where one repeats the result, PostgreSQL takes the second showing.
Instant outward(const Grid& grid, IntervalNo n, Span margin, int direction) {
    const Zone& zone = grid.zone();
    Instant time = grid.boundary(n);
    if (follows_calendar(margin) && is_finite(time)) {
        const Span dates{margin.months, margin.days, 0};
        time = advance(time, zone, dates, direction);
        if (grid.follows_calendar()) {
            const Instant other =
                zone.instant(advance(grid.key(n, TimeType::wall_clock), dates, direction));
            time = direction < 0 ? std::min(time, other) : std::max(time, other);
        }
        time = direction < 0 ? time : last_showing(time, zone);
    }
    return advance(time, {0, 0, margin.micros}, direction);
}

} // namespace

Instant Reach::read_start(IntervalNo n) const {
    return outward(grid_, n, margins_.before, -1);
}

Instant Reach::read_end(IntervalNo n) const {
    return outward(grid_, n + 1, margins_.after, 1);
}

Period Reach::reads(Range intervals) const {
    const Span grain = grid_.grain();
    const auto [first, end] = intervals;
    Period period{read_start(first), read_end(end - 1)};

    const Range front{first + 1, std::min(first + 1 + disorder(margins_.before, grain), end)};
    for (const IntervalNo n : jumps(front, grain, [&](IntervalNo m) { return read_start(m); })) {
        period.from = std::min(period.from, read_start(n));
    }
    const Range back{std::max(end - disorder(margins_.after, grain), first + 1), end};
    for (const IntervalNo n : jumps(back, grain, [&](IntervalNo m) { return read_end(m); })) {
        period.to = std::max(period.to, read_end(n - 1));
    }
    return period;
}

Range Reach::touched_by(Period period) const {
    if (period.to <= period.from) {
        return {};
    }
    return {first_beyond(period.from), first_covered(period.to)};
}

IntervalNo Reach::first_covered(Instant since) const {
    const IntervalNo guess = grid_.ceil(advance(since, grid_.zone(), margins_.before));
    if (!is_finite(since) || margins_.before.is_zero()) {
        return guess;
    }
    const auto start = [&](IntervalNo n) { return read_start(n); };
    const auto covered = [&](IntervalNo n) { return read_start(n) >= since; };
    IntervalNo first = first_passing(guess, covered);

    // No later interval may fall back below the frontier.
    const Range later{first + 1, first + 1 + disorder(margins_.before, grid_.grain())};
    for (const IntervalNo n : jumps(later, grid_.grain(), start)) {
        if (n > first && !covered(n)) {
            first = first_passing(n + 1, covered);
        }
    }
    return first;
}

IntervalNo Reach::first_beyond(Instant upper) const {
    const IntervalNo guess = grid_.floor(advance(upper, grid_.zone(), margins_.after, -1));
    if (!is_finite(upper) || margins_.after.is_zero()) {
        return guess;
    }
    const auto end = [&](IntervalNo n) { return read_end(n); };
    const auto beyond = [&](IntervalNo n) { return read_end(n) > upper; };
    IntervalNo first = first_passing(guess, beyond);

    // No earlier interval may reach past the frontier.
    const Range earlier{first - disorder(margins_.after, grid_.grain()), first};
    const std::vector<IntervalNo> found = jumps(earlier, grid_.grain(), end);
    for (auto n = found.rbegin(); n != found.rend(); ++n) {
        if (*n < first && beyond(*n - 1)) {
            first = first_passing(*n - 1, beyond);
        }
    }
    return first;
}

IntervalNo first_complete(Range lifetime, const RangeSet& built, const RangeSet& uncovered) {
    const RangeSet possible = RangeSet(lifetime) - (uncovered - built);
    return possible.empty() ? std::max(lifetime.first, lifetime.end) : possible.hull().first;
}

IntervalNo end_of_stretch(IntervalNo first, const RangeSet& built) {
    return std::min((RangeSet({first, kAfterAll}) - built).hull().first, kAfterAll);
}

} // namespace strata::core
