// Sets of intervals, and values attached to intervals, kept as ranges so that their size follows
// the number of irregularities and not the number of intervals.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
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

// The elements whose ranges overlap or touch the given one. The ranges are sorted and disjoint.
template <typename T>
std::span<const T> around(const std::vector<T>& sorted, Range range, auto range_of) {
    const auto first = std::partition_point(sorted.begin(), sorted.end(), [&](const T& element) {
        return range_of(element).end < range.first;
    });
    return {first, std::partition_point(first, sorted.end(), [&](const T& element) {
                return range_of(element).first <= range.end;
            })};
}

// Puts new elements in the place of some of the vector's own.
template <typename T>
void splice(std::vector<T>& all, std::span<const T> old, const std::vector<T>& by) {
    const auto first = all.begin() + (old.data() - all.data());
    const auto common = static_cast<std::ptrdiff_t>(std::min(old.size(), by.size()));
    std::copy_n(by.begin(), common, first);
    all.insert(all.erase(first + common, first + std::ssize(old)), by.begin() + common, by.end());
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

    // These cost what lies within the other set's hull, so they can be called in a loop.
    RangeSet& operator|=(const RangeSet& other);
    RangeSet& operator-=(const RangeSet& other);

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

    // The entries that overlap or touch the range.
    std::span<const Entry> around(Range range) const {
        return core::around(entries_, range, [](const Entry& entry) { return entry.range; });
    }

    RangeSet keys() const {
        RangeSet result;
        for (const Entry& entry : entries_) {
            result.add(entry.range);
        }
        return result;
    }

    // These cost what lies within the hull of `where`, so they can be called in a loop.
    void erase(const RangeSet& where) { replace(where, nullptr); }
    void set(const RangeSet& where, const T& value) { replace(where, &value); }

private:
    static void append(std::vector<Entry>& entries, const Entry& entry) {
        if (!entries.empty() && entries.back().range.end == entry.range.first &&
            entries.back().value == entry.value) {
            entries.back().range.end = entry.range.end;
        } else {
            entries.push_back(entry);
        }
    }

    void replace(const RangeSet& where, const T* value) {
        if (where.empty()) {
            return;
        }
        if (value != nullptr && (empty() || entries_.back().range.end <= where.hull().first)) {
            for (const Range range : where.ranges()) {
                append(entries_, {range, *value});
            }
            return;
        }
        const std::span<const Entry> old = around(where.hull());
        std::vector<Entry> pieces;
        for (const Entry& entry : old) {
            const RangeSet rest = RangeSet(entry.range) - where;
            for (const Range range : rest.ranges()) {
                pieces.push_back({range, entry.value});
            }
        }
        if (value != nullptr) {
            for (const Range range : where.ranges()) {
                pieces.push_back({range, *value});
            }
            std::ranges::sort(pieces, {}, [](const Entry& entry) { return entry.range.first; });
        }
        std::vector<Entry> joined;
        for (const Entry& piece : pieces) {
            append(joined, piece);
        }
        splice(entries_, old, joined);
    }

    std::vector<Entry> entries_;
};

} // namespace strata::core
