// Which expressions keep the order of an argument, or reverse it, as `at + interval '1 day'` does.
// A search can then find the argument at which their value crosses a limit; see core/turns.h.
#pragma once

#include <span>

#include "shape/expressions.h"

namespace strata::bounds {

// How an expression follows a variable.
struct Trend {
    std::int64_t swing = 0; // for how long it can run backward, if the variable is a time
    bool is_aligned = true; // it is a time, and is on a quarter of an hour when the variable is
    bool may_wrap = false;  // it overflows without an error
};

// How one of the clock's own calls follows the clock.
std::optional<Trend> trend_of_clock(Node* call);

// The trend of a call, given that of one argument. The other arguments must not vary.
std::optional<Trend> trend_through(Node* call, Node* argument, Trend trend);

// The trend of the first node of a path, given that of the last.
std::optional<Trend> trend_up(std::span<Node* const> path, std::optional<Trend> trend);

// As trend_through(), for a call that gives a field of a time, such as its weekday. That keeps no
// order. But once it has changed, it stays away from its old value for longer than it had it, which
// is enough to find the first change.
std::optional<Trend> trend_of_field(Node* call, Node* argument, Trend trend);

} // namespace strata::bounds
