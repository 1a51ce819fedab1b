#include "core/turns.h"

#include <algorithm>
#include <numeric>

namespace strata::core {
namespace {

// A value in (low, high] that has the answer of `high`, while the one before it has not.
std::int64_t bisect(std::int64_t low, std::int64_t high, const Test& test) {
    const bool at_high = test(high);
    while (low + 1 < high) {
        const std::int64_t middle = std::midpoint(low, high);
        (test(middle) == at_high ? high : low) = middle;
    }
    return high;
}

// The first value in (low, high] that passes, however the test jumps.
std::optional<std::int64_t> scan(std::int64_t low, std::int64_t high, const Test& test) {
    while (low < high) {
        const std::int64_t quarter = (floor_div(low, kQuarterHour) + 1) * kQuarterHour;
        const std::int64_t next = std::min(high, low + 1 == quarter ? quarter : quarter - 1);
        if (test(next)) {
            return bisect(low, next, test);
        }
        low = next;
    }
    return std::nullopt;
}

std::int64_t doubled(std::int64_t step, std::int64_t most) {
    return step > most / 2 ? most : std::max<std::int64_t>(2 * step, 1);
}

} // namespace

std::optional<std::int64_t> first_passing(std::int64_t from, std::int64_t limit, std::int64_t swing,
                                          const Test& test) {
    for (std::int64_t low = from; low < limit;) {
        const std::int64_t high = from + doubled(low - from, limit - from);
        if (low - from < swing) {
            if (const std::optional<std::int64_t> found = scan(low, high, test)) {
                return found;
            }
        } else if (test(high)) {
            const std::int64_t found = bisect(low, high, test);
            return scan(std::max(from, found - swing - 1), found, test);
        }
        low = high;
    }
    return std::nullopt;
}

std::optional<Turn> find_turn(std::int64_t start, std::int64_t reach, std::int64_t swing,
                              const Test& test) {
    const bool at_start = test(start);
    std::optional<std::int64_t> turn;
    for (std::int64_t step = 0; !turn && step < reach;) {
        step = doubled(step, reach);
        if (test(start + step) != at_start) {
            turn = bisect(start, start + step, test);
        } else if (test(start - step) != at_start) {
            turn = bisect(start - step, start, test);
        }
    }
    if (!turn) {
        return std::nullopt;
    }
    const bool above = test(*turn);
    const bool turns_again =
        swing > 0 && scan(*turn - swing - 1, *turn + swing, [&](std::int64_t value) {
            return (test(value) == above) != (value >= *turn);
        });
    return turns_again ? Turn{*turn - swing, *turn + swing} : Turn{*turn, *turn};
}

} // namespace strata::core
