// Cutting a model's work into batches: for calls of its query, and for the commits of `run`.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "core/ledger.h"

namespace strata::core {

// What the planner expects of a call of the query.
struct Estimate {
    double cost = 0;
    double rows = 0;
};

// How many of the intervals to call the query for at a time: all of them, unless they are large and
// calling it for a part costs just a part.
std::int64_t intervals_per_call(Range intervals, const std::function<Estimate(Range)>& estimate);

// The batches of `run`, and what it does when one fails.
class Batches {
public:
    // Without a fixed size, batches grow or shrink toward a few seconds each.
    Batches(const std::vector<Range>& order, RangeSet failed_before,
            std::optional<std::int64_t> fixed_size);

    std::optional<Range> next();

    void succeeded(Range batch, std::int64_t micros);

    // A batch of several intervals comes back in two halves; a single interval is given up.
    void failed(Range batch);

    std::int64_t intervals_left() const;

private:
    void give_up(bool retries);

    std::deque<Range> queue_;
    RangeSet failed_before_;
    bool fixed_;
    std::int64_t size_;
    int failures_in_a_row_ = 0;
    bool retrying_ = true;
};

} // namespace strata::core
