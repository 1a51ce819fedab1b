// Frontier arithmetic: which of an input's time each interval of a model reads, and the reverse.
#pragma once

#include "core/grid.h"

namespace strata::core {

// Interval [a, b) reads the input over [a - before, b + after).
struct Margins {
    Span before;
    Span after;

    bool operator==(const Margins&) const = default;
};

class Reach {
public:
    Reach(const Grid& grid, Margins margins) : grid_(grid), margins_(margins) {}

    Period reads(Range intervals) const;

    // The intervals that read any part of the period.
    Range touched_by(Period period) const;

    // The first interval that reads nothing below the input's `since`.
    IntervalNo first_covered(Instant since) const;

    // The first interval that reads something at or above the input's `upper`.
    IntervalNo first_beyond(Instant upper) const;

private:
    Instant read_start(IntervalNo n) const;
    Instant read_end(IntervalNo n) const;

    Grid grid_;
    Margins margins_;
};

// The first interval from which a model is complete. Intervals at the front that were never built
// and never can be move it; those further on are gaps.
IntervalNo first_complete(Range lifetime, const RangeSet& built, const RangeSet& uncovered);

// The end of the unbroken built stretch that begins at `first`.
IntervalNo end_of_stretch(IntervalNo first, const RangeSet& built);

} // namespace strata::core
