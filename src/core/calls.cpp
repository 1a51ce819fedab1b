#include "core/calls.h"

#include <map>
#include <span>

namespace strata::core {
namespace {

using Ranges = std::span<const Range>;

// So many ranges are planned singly, and taken to be typical of the rest.
constexpr std::size_t kSampledRanges = 8;

// Estimates are rough, so ranges share a call only if calling for each looks this much dearer.
constexpr double kRequiredSaving = 1.5;

class Costs {
public:
    explicit Costs(const ReadingCost& cost) : cost_(cost) {}

    double together(Ranges ranges) {
        const Range hull{ranges.front().first, ranges.back().end};
        const auto [known, is_new] = known_.try_emplace({hull.first, hull.end});
        return is_new ? known->second = cost_(hull) : known->second;
    }

    bool gain_by_sharing(Ranges ranges) {
        const std::size_t samples = std::min(ranges.size(), kSampledRanges);
        double sum = 0;
        for (std::size_t n = 0; n < samples; ++n) {
            sum += together(ranges.subspan(n * ranges.size() / samples, 1));
        }
        return sum * static_cast<double>(ranges.size()) / static_cast<double>(samples) >
               kRequiredSaving * together(ranges);
    }

    bool some_neighbours_gain(Ranges ranges) {
        const std::size_t samples = std::min(ranges.size(), kSampledRanges);
        for (std::size_t n = 0; n + 1 < samples; ++n) {
            if (gain_by_sharing(ranges.subspan(n * ranges.size() / samples, 2))) {
                return true;
            }
        }
        return false;
    }

private:
    const ReadingCost& cost_;
    std::map<std::pair<IntervalNo, IntervalNo>, double> known_;
};

// How many ranges lie before the widest gap. Of equal gaps, takes the one nearest the middle.
std::size_t before_widest_gap(Ranges ranges) {
    const auto merit = [&](std::size_t n) {
        return std::pair(ranges[n].first - ranges[n - 1].end, std::min(n, ranges.size() - n));
    };
    std::size_t best = 1;
    for (std::size_t n = 2; n < ranges.size(); ++n) {
        best = merit(n) > merit(best) ? n : best;
    }
    return best;
}

} // namespace

std::vector<RangeSet> group_into_calls(const RangeSet& intervals, const ReadingCost& cost) {
    Costs costs(cost);
    std::vector<RangeSet> calls;
    std::vector<Ranges> pending{intervals.ranges()};
    while (!pending.empty()) {
        const Ranges ranges = pending.back();
        pending.pop_back();
        const bool gain = ranges.size() > 1 && costs.gain_by_sharing(ranges);
        if (!gain && !costs.some_neighbours_gain(ranges)) {
            calls.insert(calls.end(), ranges.begin(), ranges.end());
            continue;
        }

        // Two calls read less than one if whole partitions lie in the gap between them.
        const Ranges earlier = ranges.first(before_widest_gap(ranges));
        const Ranges later = ranges.subspan(earlier.size());
        if (!gain || costs.together(earlier) + costs.together(later) < costs.together(ranges)) {
            pending.insert(pending.end(), {later, earlier});
            continue;
        }
        RangeSet& call = calls.emplace_back();
        for (const Range range : ranges) {
            call.add(range);
        }
    }
    return calls;
}

} // namespace strata::core
