// Finding where a test on a time, or on a number, turns from one answer to the other.
//
// Calendar arithmetic does not quite keep times in order: a month before March 30 at 23:00 is later
// than a month before March 31 at 00:00, and a change of zone offset repeats an hour. So a test may
// turn back and forth for a while. Its `swing` is the longest that this can last. Such jumps come
// only on a quarter of an hour, so a search that looks on both sides of each finds them all.
#pragma once

#include <functional>
#include <optional>

#include "core/calendar.h"

namespace strata::core {

constexpr std::int64_t kQuarterHour = 15 * kMinute;

using Test = std::function<bool(std::int64_t)>;

// The first value after `from`, and up to `limit`, that passes the test. `from` does not.
std::optional<std::int64_t> first_passing(std::int64_t from, std::int64_t limit, std::int64_t swing,
                                          const Test& test);

// A test has one answer for all values below `first`, and the other for all from `last` on.
struct Turn {
    std::int64_t first;
    std::int64_t last;

    bool operator==(const Turn&) const = default;
    bool is_sharp() const { return first == last; }
};

// Searches outward from `start`. Nothing if the test has one answer within `reach` of it.
std::optional<Turn> find_turn(std::int64_t start, std::int64_t reach, std::int64_t swing,
                              const Test& test);

} // namespace strata::core
