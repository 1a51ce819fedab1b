// Calling a time-range model's query for some of its intervals, as the model's owner.
#pragma once

#include "model/model.h"
#include "pg/sql.h"
#include "query/descriptions.h"

namespace strata {

class RangeQuery {
public:
    explicit RangeQuery(const Model& model);

    const Description& description() const { return description_; }

    bool is_batchable() const { return batchable_; }
    Query* bound(const RangeSet& intervals) const;

    // The intervals, in order, as the sets that are best computed by one call each.
    std::vector<RangeSet> calls(const RangeSet& intervals) const;

    // Gives the sink the intervals' rows, in as many calls as it takes, and refuses a row that lies
    // outside. `adapt` may change each tree before it is run.
    using Adapter = pg::FunctionRef<void(Query*)>;
    void run(const RangeSet& intervals, SnapshotMode snapshot, pg::RowSink sink) const;
    void run(const RangeSet& intervals, SnapshotMode snapshot, Adapter adapt,
             pg::RowSink sink) const;

    // The same for one of the sets that calls() gave.
    void run_call(const RangeSet& call, SnapshotMode snapshot, Adapter adapt,
                  pg::RowSink sink) const;

    // For a query that reads previous_rows(). The calls above give each interval the stored rows of
    // the one before; this gives it others.
    void run_after(pg::Spool previous, IntervalNo interval, SnapshotMode snapshot, Adapter adapt,
                   pg::RowSink sink) const;

    // Those stored rows. There are none unless the interval before is built.
    pg::Spool stored_before(IntervalNo interval, SnapshotMode snapshot) const;

    // Lets an adapted tree read the spool, as a table of that name. Both must outlive the calls.
    void provide(const char* name, pg::Spool rows) { tables_.emplace_back(name, rows); }

private:
    void run_batch(const RangeSet& intervals, SnapshotMode snapshot, Adapter adapt,
                   pg::RowSink sink) const;
    void execute(Query* query, Range hull, SnapshotMode snapshot, Adapter adapt,
                 pg::RowSink sink) const;
    [[noreturn]] void refuse_row(TupleTableSlot* row, Range intervals) const;

    const Model& model_;
    const Description& description_;
    bool batchable_;
    std::vector<pg::NamedSpool> tables_;
};

} // namespace strata
