#include "publish/slices.h"

#include <stdexcept>

namespace strata {

Slices::Slices(const std::optional<TimeAxis>& time_axis, const RangeSet& intervals) {
    if (!time_axis) {
        slices_.resize(intervals.empty() ? 0 : 1);
        return;
    }
    column_ = time_axis->column - 1;
    type_ = time_axis->type;
    slices_.reserve(intervals.size());
    for (const Range range : intervals.ranges()) {
        core::TimeKey from = time_axis->grid.key(range.first, type_);
        for (IntervalNo n = range.first; n < range.end; ++n) {
            pg::check_for_interrupts();
            const core::TimeKey to = time_axis->grid.key(n + 1, type_);
            slices_.push_back({.number = n, .from = std::exchange(from, to), .to = to});
        }
    }
}

std::span<Slice> Slices::in(Range intervals) {
    const auto first_from = [&](IntervalNo n) {
        return std::partition_point(slices_.begin(), slices_.end(),
                                    [n](const Slice& slice) { return slice.number < n; });
    };
    return {first_from(intervals.first), first_from(intervals.end)};
}

Slice& Slices::of(TupleTableSlot* row) {
    if (column_ < 0) {
        return slices_.front();
    }
    const core::TimeKey time = pg::time_key(row->tts_values[column_], type_);
    if (time < slices_[recent_].from || time >= slices_[recent_].to) {
        const auto found = std::partition_point(slices_.begin(), slices_.end(),
                                                [time](const Slice& s) { return s.to <= time; });
        if (found == slices_.end() || time < found->from) {
            throw std::logic_error("a row of a model lies outside the intervals of its partition");
        }
        recent_ = found - slices_.begin();
    }
    return slices_[recent_];
}

} // namespace strata
