// Arithmetic on limits that move with the boundaries of the model's grid.
//
// A limit such as "six days before the range starts" must hold for every range, so it is kept as a
// formula and not as a time. Where no formula is exact, a limit errs outward: it may admit too
// much, never too little. A date counts as the timestamp of its midnight.
#pragma once

#include "bounds/bounds.h"
#include "bounds/clock.h"

namespace strata::bounds {

// A time as a function of a boundary: take the boundary's reading on the model's wall clock, add
// the months and days, find when `clock` shows that if there is one, and add the microseconds.
struct Edge {
    const Clock* clock = nullptr;
    core::Span shift{};

    // For a limit on timestamps that were set against the instants of some other zone, that zone.
    const Clock* read_in = nullptr;
};

// For the range of intervals [a, b), the values from lower(a) up to but excluding upper(b).
struct Window {
    std::optional<Edge> lower{};
    std::optional<Edge> upper{};

    bool is_limited() const { return lower || upper; }
    bool is_closed() const { return lower && upper; }
};

// One of the few functions from time to time of which all others are composed. Each gives NULL for
// NULL.
struct Step {
    enum class Kind {
        to_reading, // what `clock` shows at an instant
        to_instant, // when `clock` shows a reading
        add,        // `span`: either months, or days of 24 hours and microseconds
        floor,      // to a multiple of `span` from `origin`
    };

    Kind kind = Kind::add;
    const Clock* clock = nullptr;
    core::Span span{};

    // Without an origin, all that is known of a floor is that it takes off less than the span, as
    // `clock` stretches it, and whether it leaves the model's boundaries where they are. Two floors
    // that agree in so little may still differ, so `call`, their place in the query, tells them
    // apart.
    std::optional<std::int64_t> origin{};
    bool keeps_boundaries = false;
    const Node* call = nullptr;

    // Whether it has another argument that is not a constant, and that may make the result NULL.
    bool may_give_null = false;

    bool operator==(const Step&) const = default;
};

constexpr Step kFloorToDay{.kind = Step::Kind::floor, .span = {.days = 1}, .origin = 0};

bool is_start_of_month(core::WallClock reading);

class Axis {
public:
    explicit Axis(const TimeAxis& time_axis);

    const core::Grid& grid() const { return grid_; }
    Clocks& clocks() { return clocks_; }

    // No limit ever lies below this.
    core::Instant earliest() const;
    const Clock* model_clock() const { return clocks_.of_model(); }

    // The window whose only value is a boundary. Both edges are measured from that one boundary.
    Window boundary(core::TimeType type) const;

    // The windows of a time column's values within the range, of $1, and of $2.
    Window range(core::TimeType type) const;
    Window range_start(core::TimeType type) const;
    Window range_end(core::TimeType type) const;

    // Where step(x) lies if x lies in the window, and where x lies if step(x) does.
    Window image(const Window& window, const Step& step) const;
    Window preimage(const Window& window, const Step& step) const;

    // Given two windows that a value lies in, keeps the tighter limits. Says whether the first
    // changed.
    bool narrow(Window& window, const Window& other) const;

    // A window that contains both.
    static Window hull(const Window& a, const Window& b);

    // Whether the first window is proved to hold all of the second.
    static bool holds(const Window& outer, const Window& inner);

    // Whether a <= b is proved for every boundary.
    static bool at_most(const Edge& a, const Edge& b);

    // The time that the edge stands for at boundary n.
    std::int64_t value_at(const Edge& edge, core::IntervalNo n) const;

    // The margins that cover a closed window on a column, read by the given clock if it needs one.
    std::optional<core::Margins> margins(Window window, core::TimeType type,
                                         const Clock* clock) const;

private:
    enum class Side { lower, upper };
    enum class Way { image, preimage };

    Window map(const Window& window, const Step& step, Way way) const;
    std::optional<Edge> map(Edge edge, Side side, const Step& step, Way way) const;
    Edge to_reading(Edge edge, Side side, const Clock& clock, bool may_be_skipped) const;
    Edge to_instant(Edge edge, Side side, const Clock& clock, bool may_be_skipped) const;
    bool converts_exactly(std::int64_t micros, const Clock& clock, bool may_be_skipped) const;
    Edge add_months(Edge edge, Side side, std::int32_t months, Way way) const;
    Edge floor(Edge edge, Side side, const Step& step, Way way) const;
    std::int64_t period_of(const Edge& edge) const;
    std::optional<std::int64_t> past_start_of_month(const Edge& edge) const;
    Window boundaries_apart(core::TimeType type, int lower, int upper) const;
    core::Span margin(Edge edge, Side side) const;

    core::Grid grid_;
    core::IntervalNo first_; // the model's first interval, which serves as a sample
    Clocks clocks_;
};

// The same edge, some microseconds later.
std::optional<Edge> later(std::optional<Edge> edge, std::int64_t micros);

} // namespace strata::bounds
