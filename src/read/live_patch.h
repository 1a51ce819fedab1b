// What one reading of a live view changes in the stored rows.
//
// The view's two halves must agree, and an open cursor may get to them far apart in time. So the
// first to ask makes the patch, and it is held for as long as the executor is.
#pragma once

#include "read/live_condition.h"
#include "read/live_input.h"

namespace strata {

// One of a statement's references to a live view.
struct Reading {
    // The planner gives both halves a number of their own if it tells both the reader's condition.
    static constexpr std::int64_t kUnnumbered = 0;

    // The first half of a view that was made with stale_times() can leave out only whole intervals.
    static constexpr std::int64_t kByIntervals = -1;

    MemoryContext executor;
    Oid model;
    std::int64_t number = kUnnumbered;
    bool has_policies = false; // the plan applies them to both halves, so the patch need not
    LiveCondition condition{};
};

class LivePatch {
public:
    // As the reader, under its snapshot. Unless the plan has the policies, the patch has only
    // rows that the reader may see.
    static const LivePatch& of(const Reading& reading);

    // The intervals whose stored rows are all left out.
    const RangeSet& whole() const { return whole_; }
    const std::optional<TimeAxis>& time_axis() const { return time_axis_; }

    // Whether a stored row is left out. The time is that of a time-range model's row.
    bool supersedes(Oid table, ItemPointerData address, Datum time) const;

    // The rows that the view adds. If its other half was planned without some of the model's
    // partitions, they include all rows of those.
    void read_rows(const LiveCondition& condition,
                   const std::optional<std::vector<Oid>>& partitions, pg::RowSink sink) const;

private:
    using Address = std::tuple<Oid, BlockNumber, int>;

    LivePatch() = default;

    void fill(const Reading& reading);
    void hold(pg::Spool rows);
    void filter(pg::Spool rows, pg::RowSink sink) const;
    bool is_for(const Reading& reading) const;
    static void release(void* patch);

    MemoryContext executor_ = nullptr;
    Oid model_ = InvalidOid;
    std::int64_t number_ = 0;
    bool has_policies_ = false;
    LivePatch* next_ = nullptr; // among those that are held
    MemoryContextCallback on_reset_{release, this, nullptr};

    std::optional<TimeAxis> time_axis_;
    RangeSet unsealed_;

    RangeSet whole_;
    std::vector<core::TimeKey> edges_; // of those intervals
    RangeSet uncomputed_;              // those whose rows are not among the added ones
    std::vector<Address> superseded_;  // in order
    std::vector<MinimalTuple> added_;
};

} // namespace strata
