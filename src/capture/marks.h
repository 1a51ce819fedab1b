// Refined marks: "these intervals changed, and these are the rows".
//
// A writer copies some raw values of each row version that it adds or removes into a capture, which
// serves all the input's readers. At commit it writes the capture, and for each reader a mark that
// names it. A row that is not captured leaves a plain mark (catalog/change_log.h) instead, and an
// interval with a plain mark is rebuilt whole whatever else it has.
//
// Marks are logged and dumped, and captures are not. A mark whose capture is gone counts as plain.
// So a crash or a restore costs time, and loses nothing.
//
// A build reads the marks that its snapshot sees, and consumes just those, for just the intervals
// that it has dealt with. A capture goes when no mark names it.
//
// A doubt is a mark without rows that makes nothing owed. It says that the intervals may have
// missed a change, so that the next build of them must be whole.
#pragma once

#include <memory>

#include "capture/rows.h"
#include "core/cause.h"
#include "core/change_times.h"

namespace strata::capture {

// For writers.

// Adds the versions of a changed row, of which one may be null, to this transaction's capture of
// that shape, and returns the capture's number. Nothing if they do not both fit: a reader that an
// UPDATE does not concern counts on the two to cancel.
std::optional<int> add_row(const Shape& shape, TupleTableSlot* old_row, TupleTableSlot* new_row);

void add_mark(Oid model, core::Range intervals, int capture, bool removes);
void add_doubt(Oid model, core::Range intervals);

// For builds, and for whoever foresees them.

struct Mark {
    Oid input; // InvalidOid for a doubt
    core::Cause cause;
    core::RangeSet intervals;
    std::int64_t capture;
    int bytes;
    bool is_drafted;                  // by this transaction, and so not in the tables
    std::vector<std::int64_t> rows{}; // the ids of its entries in the log
    core::Instant changed_at = core::kDistantFuture; // once it is committed

    // The capture of a layer's change, which lasts only for the build that makes it.
    std::shared_ptr<const std::string> held{};
};

// The marks that the active snapshot sees, this transaction's included.
std::vector<Mark> marks_of(Oid model);

// The intervals that the marks say have changed, and those that they doubt.
core::Changes changes_in(const std::vector<Mark>& marks);
core::RangeSet doubted(const std::vector<Mark>& marks);

core::ChangeTimes times_of(const std::vector<Mark>& marks);

// The capture that a mark names, as the active snapshot sees it. Nothing if it is gone.
std::optional<std::string> rows_of(const Mark& mark);

// Takes the lock that keeps the marks from being altered, and so must come before the snapshot.
void prepare_to_consume(Oid model);

// Leaves of the marks only what concerns the given intervals.
void consume(Oid model, const std::vector<Mark>& marks, const core::RangeSet& keep);

// For a model that is dropped.
void forget_marks(Oid model);

// For every model that tracks the relation.
void doubt_readers(Oid input);

} // namespace strata::capture
