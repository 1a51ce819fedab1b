#include "core/batches.h"

#include <cmath>

namespace strata::core {
namespace {

// A routine run, with its lookback, fits in the first batch.
constexpr std::int64_t kFirstSize = 8;
constexpr std::int64_t kGrowth = 4;

// Long enough to hide the cost of a commit, short enough that a cancel loses little.
constexpr std::int64_t kTargetDuration = 5 * kSecond;

// So many intervals failing in a row have a common cause, and trying the rest only takes time.
constexpr int kMostFailuresInARow = 200;

// A call that gives about this many rows aggregates in memory at default settings, and its rows
// are compared and loaded from there.
constexpr double kRowsPerCall = 50'000;

// The planner knows little of what that saves, so smaller calls may look this much dearer.
constexpr double kToleratedCost = 1.25;

} // namespace

std::int64_t intervals_per_call(Range intervals, const std::function<Estimate(Range)>& estimate) {
    if (intervals.size() < 2) {
        return intervals.size();
    }
    const Estimate whole = estimate(intervals);
    if (whole.rows < 2 * kRowsPerCall) {
        return intervals.size();
    }
    const auto count = static_cast<double>(intervals.size());
    const double size = std::ceil(count * kRowsPerCall / whole.rows);
    const auto step = static_cast<std::int64_t>(size);
    const IntervalNo middle = intervals.first + (intervals.size() - step) / 2;
    const double in_parts = estimate({middle, middle + step}).cost * count / size;
    return in_parts <= kToleratedCost * whole.cost ? step : intervals.size();
}

Batches::Batches(const std::vector<Range>& order, RangeSet failed_before,
                 std::optional<std::int64_t> fixed_size)
    : queue_(order.begin(), order.end()), failed_before_(std::move(failed_before)),
      fixed_(fixed_size.has_value()), size_(fixed_size.value_or(kFirstSize)) {
}

std::optional<Range> Batches::next() {
    if (queue_.empty()) {
        return std::nullopt;
    }
    Range& front = queue_.front();
    const Range batch{front.first, front.first + std::min(size_, front.size())};
    front.first = batch.end;
    if (front.empty()) {
        queue_.pop_front();
    }
    return batch;
}

void Batches::succeeded(Range batch, std::int64_t micros) {
    failures_in_a_row_ = 0;
    if (!fixed_) {
        const std::int64_t affordable =
            batch.size() * kTargetDuration / std::max<std::int64_t>(micros, 1);
        size_ = std::clamp<std::int64_t>(affordable, 1, std::max(size_, batch.size() * kGrowth));
    }
}

void Batches::failed(Range batch) {
    if (batch.size() > 1) {
        const IntervalNo middle = batch.first + batch.size() / 2;
        queue_.push_front({middle, batch.end});
        queue_.push_front({batch.first, middle});
        return;
    }
    // Retries and first attempts are counted apart: old failures must not starve new work.
    const bool retry = failed_before_.contains(batch.first);
    failures_in_a_row_ = retry == retrying_ ? failures_in_a_row_ + 1 : 1;
    retrying_ = retry;
    if (failures_in_a_row_ >= kMostFailuresInARow) {
        give_up(retry);
    }
}

void Batches::give_up(bool retries) {
    std::erase_if(queue_,
                  [&](Range range) { return failed_before_.contains(range.first) == retries; });
}

std::int64_t Batches::intervals_left() const {
    std::int64_t total = 0;
    for (const Range range : queue_) {
        total += range.size();
    }
    return total;
}

} // namespace strata::core
