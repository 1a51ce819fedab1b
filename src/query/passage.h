// What the clock's move from one build to the next does to a query's result.
//
// If only moving bounds have changed, it is as if the rows that they have passed had been removed
// at the old time, and added again at the new. Those are rows that the table has now. So a build
// takes the changes to its inputs at the old time first, and then the passing of time: a row that
// has both changed and crossed a bound counts once in each step.
//
// To be used as the model's owner, under the active snapshot.
#pragma once

#include "core/calendar.h"
#include "pg/rows.h"
#include "shape/description.h"

namespace strata {

// The rows of one read of a table for which some comparison has another answer than it had.
struct Crossing {
    const shape::Rel* table;
    Node* condition;
    bool is_after_grouping; // the answer may be that of a group, and not of the row

    // Gives these columns of each, and then the integer 1, as for a captured row that has come.
    void read(const std::vector<AttrNumber>& columns, pg::RowSink sink) const;
};

struct Passage {
    bool reaches_everything = false;

    std::vector<Node*> moved{};          // the bounds' readings that have changed their values
    std::optional<core::Instant> from{}; // the old time, if there are any
    std::vector<Crossing> crossings{};   // each has a row, and names a rel of query.inlined()

    // Whether an expression that is copied from the query has one of those readings.
    bool changes(Node* expression) const;
};

// The old time is missing if the last build did not record it.
Passage passage_of(const shape::Description& query, std::optional<core::Instant> from,
                   std::optional<core::Instant> to);

} // namespace strata
