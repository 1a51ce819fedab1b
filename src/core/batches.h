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

// The planner's cost of building a range of intervals.
using PlannedCost = std::function<double(Range)>;

// Chooses how many intervals `run` builds in one transaction, from how long earlier batches took.
//
// A batch takes an overhead, such as a scan of an unindexed source, plus some time for each
// interval. Batches aim at a few seconds, or at a few times the overhead if that is more: smaller
// batches would not shorten the overhead, only repeat it.
class BatchSizer {
public:
    // `cost` may be empty. It is called only while batches are slow and their overhead is unknown.
    explicit BatchSizer(PlannedCost cost) : cost_(std::move(cost)) {}

    std::int64_t size() const { return size_; }

    void observe(const RangeSet& batch, std::int64_t micros, const RangeSet& rest);

private:
    // An amount of time, or of the planner's cost, for so many intervals.
    struct Sample {
        double intervals;
        double amount;
    };

    static double overhead_of(Sample a, Sample b);
    std::optional<double> planned_overhead(Range batch, Range all, double micros) const;

    PlannedCost cost_;
    std::int64_t size_ = 8; // enough for a routine run, with its lookback
    std::optional<Sample> earlier_;
    std::optional<double> overhead_;
};

// The batches of `run`, and what it does when one fails. A batch may hold many separate ranges.
class Batches {
public:
    // A batch never mixes intervals that failed before with others. Each range of `order` must be
    // all of one sort.
    Batches(const std::vector<Range>& order, RangeSet failed_before,
            std::optional<std::int64_t> fixed_size, PlannedCost cost = {});

    std::optional<RangeSet> next();

    // Each of these three says how the batch that next() last gave has ended.

    void succeeded(std::int64_t micros);

    // A batch of several intervals comes back in two halves; a single interval is given up.
    void failed();

    // The error concerns just these intervals, which are left out from here on. The rest of the
    // batch comes back. If the batch has none of them, this is also failed().
    void held_back(const RangeSet& intervals);

    std::int64_t intervals_left() const;

private:
    struct Piece {
        Range range;
        bool ends_batch = false; // it is the last piece of one half of a failed batch
    };

    std::vector<Range> take(std::int64_t count);
    void put_back(const std::vector<Range>& ranges);
    void leave_out(const RangeSet& intervals);
    RangeSet queued() const;

    std::deque<Piece> queue_;
    std::vector<Range> current_; // in the order of work
    RangeSet failed_before_;
    std::optional<std::int64_t> fixed_size_;
    BatchSizer sizer_;
    int failures_in_a_row_ = 0;
    bool retrying_ = true;
};

} // namespace strata::core
