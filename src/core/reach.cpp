#include "core/reach.h"

namespace strata::core {
namespace {

// The first interval that passes a test which, once passed, all later intervals pass. Calendar
// arithmetic has no exact inverse (four days of January plus a month are one day of February), so
// the inverse gives a guess and a search around it gives the answer.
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

} // namespace

Instant Reach::read_start(IntervalNo n) const {
    return advance(grid_.boundary(n), grid_.zone(), margins_.before, -1);
}

Instant Reach::read_end(IntervalNo n) const {
    return advance(grid_.boundary(n + 1), grid_.zone(), margins_.after);
}

Period Reach::reads(Range intervals) const {
    return {read_start(intervals.first), read_end(intervals.end - 1)};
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
    return first_passing(guess, [&](IntervalNo n) { return read_start(n) >= since; });
}

IntervalNo Reach::first_beyond(Instant upper) const {
    const IntervalNo guess = grid_.floor(advance(upper, grid_.zone(), margins_.after, -1));
    if (!is_finite(upper) || margins_.after.is_zero()) {
        return guess;
    }
    return first_passing(guess, [&](IntervalNo n) { return read_end(n) > upper; });
}

IntervalNo first_complete(Range lifetime, const RangeSet& built, const RangeSet& uncovered) {
    const RangeSet possible = RangeSet(lifetime) - (uncovered - built);
    return possible.empty() ? std::max(lifetime.first, lifetime.end) : possible.hull().first;
}

IntervalNo end_of_stretch(IntervalNo first, const RangeSet& built) {
    return std::min((RangeSet({first, kAfterAll}) - built).hull().first, kAfterAll);
}

} // namespace strata::core
