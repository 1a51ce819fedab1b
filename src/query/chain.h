// Computing the intervals of a chained model, oldest first, before any of them is published.
#pragma once

#include "query/range_query.h"

namespace strata {

class Chain {
public:
    Chain(const Model& model, const RangeQuery& query, SnapshotMode snapshot)
        : columns_(model.columns().row()), query_(query), snapshot_(snapshot) {}

    // The interval's rows, which last until the next call. They follow from the rows that the last
    // call gave if that was for the interval before, and otherwise from the stored ones.
    pg::Spool compute(IntervalNo interval, RangeQuery::Adapter adapt);

private:
    TupleDesc columns_;
    const RangeQuery& query_;
    SnapshotMode snapshot_;
    std::optional<pg::Spool> last_rows_;
    IntervalNo last_ = core::kBeforeAll;
};

} // namespace strata
