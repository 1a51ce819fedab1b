// The intervals of one build, each with its tally, and the way from a row to its interval.
#pragma once

#include <span>

#include "model/model.h"

namespace strata {

struct Slice {
    IntervalNo number = 0;
    core::TimeKey from = core::kDistantPast;
    core::TimeKey to = core::kDistantFuture;

    std::int64_t fresh = 0; // rows that the query gave
    std::int64_t added = 0;
    std::int64_t removed = 0;
    bool swapped = false;

    bool changed() const { return added + removed > 0; }
    std::int64_t written() const { return changed() && swapped ? fresh : added; }

    core::Method method() const {
        if (!changed()) {
            return core::Method::unchanged;
        }
        return swapped ? core::Method::swap : core::Method::rows;
    }
};

class Slices {
public:
    // Without a time axis, there is one slice and every row is in it.
    Slices(const std::optional<TimeAxis>& time_axis, const RangeSet& intervals);

    std::span<Slice> all() { return slices_; }
    std::span<Slice> in(Range intervals);

    // The row must lie in one of them. Calls nothing in the backend.
    Slice& of(TupleTableSlot* row);

private:
    std::vector<Slice> slices_;
    int column_ = -1;
    core::TimeType type_ = core::TimeType::instant;
    std::size_t recent_ = 0;
};

} // namespace strata
