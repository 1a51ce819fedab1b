#include "core/batches.h"

#include <cmath>
#include <utility>

namespace strata::core {
namespace {

// Long enough to hide the cost of a commit, short enough that a cancel loses little.
constexpr double kTargetDuration = 5 * kSecond;

// A batch lasts at least this many times its overhead, which so adds a third to the whole.
constexpr double kOverheadsPerBatch = 4;

// By how much a batch may exceed the one before, since its intervals may hold more rows.
constexpr double kGrowth = 4;

// An overhead of this length is too dear to repeat while batches grow step by step. They may then
// grow by kMostLeap at once, as long as they would end within kLongestDuration even if there proved
// to be no overhead.
constexpr double kSlow = kSecond;
constexpr double kMostLeap = 128;
constexpr double kLongestDuration = 10 * kMinute;

// Even a slow server gets through this much of the planner's cost in a second.
constexpr double kLeastCostPerSecond = 10'000;

// So many intervals failing in a row have a common cause, and trying the rest only takes time.
constexpr int kMostFailuresInARow = 200;

// A call that gives about this many rows aggregates in memory at default settings, and its rows
// are compared and loaded from there.
constexpr double kRowsPerCall = 50'000;

// The planner underrates what staying in memory saves, so smaller calls are chosen even if it
// expects them to cost this much more in all.
constexpr double kToleratedCost = 1.25;

RangeSet set_of(const std::vector<Range>& ranges) {
    RangeSet result;
    for (const Range range : ranges) {
        result.add(range);
    }
    return result;
}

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

// Where the line through two samples of different sizes meets size zero.
double BatchSizer::overhead_of(Sample a, Sample b) {
    const double each = (b.amount - a.amount) / (b.intervals - a.intervals);
    return std::clamp(a.amount - each * a.intervals, 0.0, std::min(a.amount, b.amount));
}

// Nothing if the plan is too cheap to explain the time, which then went on something that the
// planner cannot see, such as a slow function or a foreign server.
std::optional<double> BatchSizer::planned_overhead(Range batch, Range all, double micros) const {
    const double cost = cost_ && batch != all ? cost_(batch) : 0;
    if (cost < kLeastCostPerSecond * micros / kSecond) {
        return std::nullopt;
    }
    return micros / cost *
           overhead_of({static_cast<double>(batch.size()), cost},
                       {static_cast<double>(all.size()), std::max(cost_(all), cost)});
}

void BatchSizer::observe(const RangeSet& batch, std::int64_t micros, const RangeSet& rest) {
    const auto count = static_cast<double>(batch.size());
    const auto time = static_cast<double>(std::max<std::int64_t>(micros, 1));
    const bool is_slow = time >= kSlow;

    // Batches of about one size differ mostly by noise, which says nothing of the overhead.
    if (!earlier_) {
        earlier_ = {count, time};
    } else if (count >= 2 * earlier_->intervals || earlier_->intervals >= 2 * count) {
        overhead_ = overhead_of(*earlier_, {count, time});
        earlier_ = {count, time};
    }
    if (!overhead_ && is_slow && !rest.empty()) {
        overhead_ = planned_overhead(batch.hull(), (batch | rest).hull(), time);
    }

    // The most that may be risked on the guess that the time is nearly all overhead.
    const double leap = count * std::min(kMostLeap, kLongestDuration / time);
    double size = 0;
    if (!overhead_ && is_slow) {
        // One timing cannot tell. Finish in one more batch if that is safe enough. Otherwise try
        // a quite different size, which will tell.
        const auto left = static_cast<double>(rest.size());
        const bool may_grow = leap >= count * kGrowth || count < 2;
        size = left <= leap ? left : may_grow ? count * kGrowth : count / 2;
    } else {
        const double overhead = std::min(overhead_.value_or(0), time);
        const double target = std::max(kTargetDuration, kOverheadsPerBatch * overhead);
        const double most =
            std::max({static_cast<double>(size_), count * kGrowth, overhead >= kSlow ? leap : 0});
        size = std::min(count * (target - overhead) / std::max(time - overhead, 1.0), most);
    }
    size_ = std::max<std::int64_t>(static_cast<std::int64_t>(size), 1);
}

Batches::Batches(const std::vector<Range>& order, RangeSet failed_before,
                 std::optional<std::int64_t> fixed_size, PlannedCost cost)
    : failed_before_(std::move(failed_before)), fixed_size_(fixed_size), sizer_(std::move(cost)) {
    for (const Range range : order) {
        queue_.push_back({range});
    }
}

std::optional<RangeSet> Batches::next() {
    current_ = take(fixed_size_.value_or(sizer_.size()));
    return current_.empty() ? std::nullopt : std::optional(set_of(current_));
}

void Batches::succeeded(std::int64_t micros) {
    failures_in_a_row_ = 0;
    if (!fixed_size_) {
        sizer_.observe(set_of(current_), micros, queued());
    }
}

void Batches::failed() {
    const std::int64_t count = set_of(current_).size();
    if (count > 1) {
        put_back(current_);
        put_back(take(count / 2));
        return;
    }
    // Retries and first attempts are counted apart: old failures must not starve new work.
    const bool retry = failed_before_.contains(current_.front().first);
    failures_in_a_row_ = retry == retrying_ ? failures_in_a_row_ + 1 : 1;
    retrying_ = retry;
    if (failures_in_a_row_ >= kMostFailuresInARow) {
        leave_out(retry ? failed_before_ : RangeSet(kAllIntervals) - failed_before_);
    }
}

void Batches::held_back(const RangeSet& intervals) {
    if ((set_of(current_) & intervals).empty()) {
        failed();
    } else {
        put_back(current_);
    }
    leave_out(intervals);
}

std::int64_t Batches::intervals_left() const {
    return queued().size();
}

// Takes up to so many intervals from the front of the queue.
std::vector<Range> Batches::take(std::int64_t count) {
    std::vector<Range> taken;
    while (count > 0 && !queue_.empty()) {
        Piece& piece = queue_.front();
        if (!taken.empty() && failed_before_.contains(piece.range.first) !=
                                  failed_before_.contains(taken.front().first)) {
            break;
        }
        const std::int64_t size = std::min(count, piece.range.size());
        taken.push_back({piece.range.first, piece.range.first + size});
        piece.range.first += size;
        count = piece.ends_batch ? 0 : count - size;
        if (piece.range.empty()) {
            queue_.pop_front();
        }
    }
    return taken;
}

// Puts the ranges at the front of the queue, where no batch will join them to what follows.
void Batches::put_back(const std::vector<Range>& ranges) {
    for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
        queue_.push_front({*range, range == ranges.rbegin()});
    }
}

void Batches::leave_out(const RangeSet& intervals) {
    for (const Piece& piece : std::exchange(queue_, {})) {
        const RangeSet rest = RangeSet(piece.range) - intervals;
        for (const Range range : rest.ranges()) {
            queue_.push_back({range});
        }
        if (piece.ends_batch && !queue_.empty()) {
            queue_.back().ends_batch = true;
        }
    }
}

RangeSet Batches::queued() const {
    RangeSet result;
    for (const Piece& piece : queue_) {
        result.add(piece.range);
    }
    return result;
}

} // namespace strata::core
