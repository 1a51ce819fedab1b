// Sets of intervals, and values attached to intervals, kept as ranges so that their size follows
// the number of irregularities and not the number of intervals.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace strata::core {

// An interval's position on its grid. Number 0 begins at the origin.
using IntervalNo = std::int64_t;

// Beyond any real interval, yet far enough from overflow to add to and subtract from.
constexpr IntervalNo kBeforeAll = -(IntervalNo{1} << 60);
constexpr IntervalNo kAfterAll = IntervalNo{1} << 60;

// The intervals first, first + 1, ..., end - 1.
struct Range {
    IntervalNo first = 0;
    IntervalNo end = 0;

    bool operator==(const Range&) const = default;

    bool empty() const { return end <= first; }
    std::int64_t size() const { return empty() ? 0 : end - first; }
    bool contains(IntervalNo n) const { return first <= n && n < end; }
};

constexpr Range kAllIntervals{kBeforeAll, kAfterAll};

constexpr Range only(IntervalNo n) {
    return {n, n + 1};
}

constexpr Range overlap(Range a, Range b) {
    return {std::max(a.first, b.first), std::min(a.end, b.end)};
}

class RangeSet {
public:
    RangeSet() = default;
    RangeSet(Range range); // NOLINT(google-explicit-constructor): a range is a set

    bool operator==(const RangeSet&) const = default;

    // Sorted, not empty, and neither overlapping nor adjacent.
    const std::vector<Range>& ranges() const { return ranges_; }

    bool empty() const { return ranges_.empty(); }
    std::int64_t size() const;
    bool contains(IntervalNo n) const;

    // From the first member to the last. An empty set gives {kAfterAll, kBeforeAll}.
    Range hull() const;

    void add(Range range);

    RangeSet& operator|=(const RangeSet& other);
    RangeSet& operator-=(const RangeSet& other) { return *this = *this - other; }

    friend RangeSet operator|(RangeSet a, const RangeSet& b) { return a |= b; }
    friend RangeSet operator&(const RangeSet& a, const RangeSet& b);
    friend RangeSet operator-(const RangeSet& a, const RangeSet& b);

private:
    std::vector<Range> ranges_;
};

// At most one value for each interval.
template <typename T>
class RangeMap {
public:
    struct Entry {
        Range range;
        T value;

        bool operator==(const Entry&) const = default;
    };

    bool operator==(const RangeMap&) const = default;

    // Sorted and disjoint; adjacent entries differ in value.
    const std::vector<Entry>& entries() const { return entries_; }

    bool empty() const { return entries_.empty(); }

    std::optional<T> at(IntervalNo n) const {
        const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                                [n](const Entry& e) { return e.range.end <= n; });
        if (found == entries_.end() || !found->range.contains(n)) {
            return std::nullopt;
        }
        return found->value;
    }

    RangeSet keys() const {
        RangeSet result;
        for (const Entry& entry : entries_) {
            result.add(entry.range);
        }
        return result;
    }

    void erase(const RangeSet& where) {
        std::vector<Entry> kept;
        for (const Entry& entry : entries_) {
            const RangeSet rest = RangeSet(entry.range) - where;
            for (const Range range : rest.ranges()) {
                kept.push_back({range, entry.value});
            }
        }
        entries_ = std::move(kept);
    }

    void set(const RangeSet& where, const T& value) {
        if (!entries_.empty() && where.hull().first >= entries_.back().range.end) {
            append(where, value);
            return;
        }
        erase(where);
        std::vector<Entry> all = std::move(entries_);
        for (const Range range : where.ranges()) {
            all.push_back({range, value});
        }
        std::sort(all.begin(), all.end(),
                  [](const Entry& a, const Entry& b) { return a.range.first < b.range.first; });
        entries_.clear();
        for (const Entry& entry : all) {
            append(entry.range, entry.value);
        }
    }

private:
    void append(const RangeSet& where, const T& value) {
        for (const Range range : where.ranges()) {
            if (!entries_.empty() && entries_.back().range.end == range.first &&
                entries_.back().value == value) {
                entries_.back().range.end = range.end;
            } else {
                entries_.push_back({range, value});
            }
        }
    }

    std::vector<Entry> entries_;
};

} // namespace strata::core
