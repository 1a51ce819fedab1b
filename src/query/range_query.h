// Calling a time-range model's query for some of its intervals, as the model's owner.
#pragma once

#include "model/model.h"
#include "pg/sql.h"

namespace strata {

class RangeQuery {
public:
    explicit RangeQuery(const Model& model);

    bool is_batchable() const { return batchable_; }
    Query* bound(Range intervals) const;

    // Gives the sink the intervals' rows, calling the query for one at a time if it must, and
    // refuses a row that lies outside. `adapt` may change each tree before it is run.
    void run(Range intervals, SnapshotMode snapshot, pg::RowSink sink) const;
    void run(Range intervals, SnapshotMode snapshot, pg::FunctionRef<void(Query*)> adapt,
             pg::RowSink sink) const;

private:
    [[noreturn]] void refuse_row(TupleTableSlot* row, Range intervals) const;

    const Model& model_;
    Query* tree_;
    bool batchable_;
};

} // namespace strata
