#include "core/draft.h"

#include <functional>
#include <utility>

namespace strata::core {

RangeSet Draft::held_within(const Ranges& ranges, Range within) {
    RangeSet held;
    auto range = ranges.upper_bound(within.first);
    for (range = range == ranges.begin() ? range : std::prev(range);
         range != ranges.end() && range->first < within.end; ++range) {
        held.add(overlap({range->first, range->second}, within));
    }
    return held;
}

// What is added is not there yet, and what is removed lies within one range.
void Draft::apply(Ranges& ranges, Range intervals, bool adds) {
    if (!adds) {
        const auto holder = std::prev(ranges.upper_bound(intervals.first));
        if (const IntervalNo end = std::exchange(holder->second, intervals.first);
            end > intervals.end) {
            ranges[intervals.end] = end;
        }
        if (holder->first == intervals.first) {
            ranges.erase(holder);
        }
        return;
    }
    if (const auto after = ranges.extract(intervals.end)) {
        intervals.end = after.mapped();
    }
    const auto next = ranges.upper_bound(intervals.first);
    if (next != ranges.begin() && std::prev(next)->second == intervals.first) {
        std::prev(next)->second = intervals.end;
    } else {
        ranges.emplace_hint(next, intervals.first, intervals.end);
    }
}

void Draft::take(const Step& step) {
    apply(current_[step.key], step.intervals, step.adds);
    if (Step* last = steps_.empty() ? nullptr : &steps_.back();
        last != nullptr && last->key == step.key && last->moment == step.moment &&
        last->adds == step.adds && last->intervals.end == step.intervals.first) {
        last->intervals.end = step.intervals.end;
    } else {
        steps_.push_back(step);
    }
}

bool Draft::covers(Key key, Range intervals) const {
    const auto found = current_.find(key);
    if (found == current_.end()) {
        return false;
    }
    const auto next = found->second.upper_bound(intervals.first);
    return next != found->second.begin() && std::prev(next)->second >= intervals.end;
}

// Room for a few steps is kept, as most transactions take no more.
void Draft::clear() {
    constexpr std::size_t kFewSteps = 64;
    if (steps_.capacity() > kFewSteps) {
        steps_ = std::vector<Step>();
    }
    steps_.clear();
    current_.clear();
}

// A widened step at least doubles the extent of the marks, so few more can follow it.
void Draft::add(Key key, Range intervals, Moment moment) {
    if (intervals.empty()) {
        return;
    }
    const Ranges& held = current_[key];
    if (held.empty()) {
        take({key, moment, intervals, true});
        return;
    }
    if (steps_.size() >= kMostExactSteps) {
        const Range hull{std::min(intervals.first, held.begin()->first),
                         std::max(intervals.end, held.rbegin()->second)};
        intervals = overlap({hull.first - hull.size(), hull.end + hull.size()}, kAllIntervals);
    }
    const RangeSet added = RangeSet(intervals) - held_within(held, intervals);
    for (const Range range : added.ranges()) {
        take({key, moment, range, true});
    }
}

void Draft::remove(Key key, const RangeSet& intervals, Moment moment) {
    const RangeSet removed = held_within(current_[key], intervals.hull()) & intervals;
    for (const Range range : removed.ranges()) {
        take({key, moment, range, false});
    }
}

void Draft::roll_back(std::uint32_t subtransaction) {
    for (; !steps_.empty() && steps_.back().moment.subtransaction >= subtransaction;
         steps_.pop_back()) {
        apply(current_[steps_.back().key], steps_.back().intervals, !steps_.back().adds);
    }
}

Draft::Marks Draft::marks() const {
    Marks marks;
    for (const auto& [key, ranges] : current_) {
        if (!ranges.empty()) {
            marks[key] = held_within(ranges, kAllIntervals);
        }
    }
    return marks;
}

Draft::Marks Draft::marks_of(std::uint32_t model, std::uint32_t before_command) const {
    std::map<Key, Ranges> then(current_.lower_bound({model, INT64_MIN}),
                               current_.upper_bound({model, INT64_MAX}));
    for (auto step = steps_.rbegin();
         step != steps_.rend() && step->moment.command >= before_command; ++step) {
        if (step->key.model == model) {
            apply(then[step->key], step->intervals, !step->adds);
        }
    }
    Marks marks;
    for (const auto& [key, ranges] : then) {
        if (!ranges.empty()) {
            marks[key] = held_within(ranges, kAllIntervals);
        }
    }
    return marks;
}

void coarsen(RangeSet& intervals, std::size_t most_ranges) {
    if (intervals.ranges().size() <= most_ranges) {
        return;
    }
    std::vector<Range> gaps = (RangeSet(intervals.hull()) - intervals).ranges();
    std::ranges::stable_sort(gaps, std::greater(), &Range::size);
    gaps.resize(most_ranges - 1);
    std::ranges::sort(gaps, std::less(), &Range::first);
    RangeSet kept;
    for (const Range gap : gaps) {
        kept.add(gap);
    }
    intervals = RangeSet(intervals.hull()) - kept;
}

bool covers(const RangeSet& intervals, Range range) {
    const auto found = std::ranges::upper_bound(intervals.ranges(), range.first, {}, &Range::end);
    return found != intervals.ranges().end() && overlap(*found, range) == range;
}

} // namespace strata::core
