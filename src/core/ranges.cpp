#include "core/ranges.h"

#include <functional>
#include <iterator>

namespace strata::core {
namespace {

// The first range that ends after n.
std::vector<Range>::const_iterator first_ending_after(const std::vector<Range>& ranges,
                                                      IntervalNo n) {
    return std::partition_point(ranges.begin(), ranges.end(), [n](Range r) { return r.end <= n; });
}

} // namespace

RangeSet::RangeSet(Range range) {
    add(range);
}

std::int64_t RangeSet::size() const {
    std::int64_t total = 0;
    for (const Range range : ranges_) {
        total += range.size();
    }
    return total;
}

bool RangeSet::contains(IntervalNo n) const {
    const auto found = first_ending_after(ranges_, n);
    return found != ranges_.end() && found->contains(n);
}

Range RangeSet::hull() const {
    return empty() ? Range{kAfterAll, kBeforeAll}
                   : Range{ranges_.front().first, ranges_.back().end};
}

void RangeSet::add(Range range) {
    if (range.empty()) {
        return;
    }
    if (ranges_.empty() || ranges_.back().end < range.first) {
        ranges_.push_back(range);
        return;
    }
    const auto first = std::partition_point(ranges_.begin(), ranges_.end(),
                                            [&](Range r) { return r.end < range.first; });
    auto last = first;
    for (; last != ranges_.end() && last->first <= range.end; ++last) {
        range = {std::min(range.first, last->first), std::max(range.end, last->end)};
    }
    ranges_.insert(ranges_.erase(first, last), range);
}

RangeSet& RangeSet::operator|=(const RangeSet& other) {
    if (other.ranges_.size() <= 1) {
        add(other.hull());
        return *this;
    }
    const std::span<const Range> old = around(ranges_, other.hull(), std::identity());
    std::vector<Range> all;
    std::ranges::merge(old, other.ranges_, std::back_inserter(all), {}, &Range::first,
                       &Range::first);
    RangeSet joined;
    for (const Range range : all) {
        joined.add(range);
    }
    splice(ranges_, old, joined.ranges_);
    return *this;
}

RangeSet& RangeSet::operator-=(const RangeSet& other) {
    if (other.empty()) {
        return *this;
    }
    const std::span<const Range> old = around(ranges_, other.hull(), std::identity());
    RangeSet affected;
    affected.ranges_.assign(old.begin(), old.end());
    splice(ranges_, old, (affected - other).ranges_);
    return *this;
}

RangeSet operator&(const RangeSet& a, const RangeSet& b) {
    if (a.ranges_.size() > b.ranges_.size()) {
        return b & a;
    }
    RangeSet result;
    for (const Range range : a.ranges_) {
        for (auto other = first_ending_after(b.ranges_, range.first);
             other != b.ranges_.end() && other->first < range.end; ++other) {
            result.ranges_.push_back(overlap(range, *other));
        }
    }
    return result;
}

RangeSet operator-(const RangeSet& a, const RangeSet& b) {
    RangeSet result;
    for (Range rest : a.ranges_) {
        for (auto cut = first_ending_after(b.ranges_, rest.first);
             cut != b.ranges_.end() && cut->first < rest.end; ++cut) {
            result.add({rest.first, cut->first});
            rest.first = cut->end;
        }
        result.add(rest);
    }
    return result;
}

} // namespace strata::core
