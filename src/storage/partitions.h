// A model's tables, and the rows that they hold. To be called as the model's owner.
#pragma once

#include "model/model.h"
#include "pg/sql.h"

namespace strata {

// A partition, or the whole of a model that has none.
struct Leaf {
    Oid table = InvalidOid;
    Range intervals = kWhole;
    bool is_aligned = true; // false if it was attached by hand with bounds that are off the grid
};

// In order.
std::vector<Leaf> leaves_of(const Model& model);

// The intervals of which the model itself, or one of its partitions, can hold rows. As any role.
Range intervals_held_by(const Model& model, Oid table);

// Those of each of its tables that the snapshot sees a row in. As any role.
std::vector<Range> filled_ranges(const Model& model, SnapshotMode snapshot);

// Whether rows for the leaf's intervals can be loaded into it directly, not through the model.
bool takes_rows_as_they_are(const Model& model, const Leaf& leaf);

// An empty table in the model's image. Until it is attached nobody else needs to know of it.
Leaf create_partition(const Model& model, Range intervals);

// Builds the model's indexes on it in bulk. Takes no lock that blocks a reader.
void attach_partition(const Model& model, const Leaf& leaf);

// Where an interval begins, as an SQL literal for the time column.
std::string boundary_literal(const TimeAxis& time_axis, IntervalNo n);

// Where each of the ranges begins, and then where it ends.
std::vector<core::TimeKey> edges_of(const TimeAxis& time_axis, const RangeSet& intervals);

// The table as a FROM clause names it: with its partitions, but without children by inheritance.
std::string own_rows_of(Oid table);

// An SQL condition that the time column lies in the intervals. Adds its arguments to the statement.
std::string within(const Model& model, Range intervals, pg::Statement& statement);

// The leaf's rows in some of the intervals, whatever the row security. They have the model's
// columns in the model's order, and then their address.
void read_stored(const Model& model, const Leaf& leaf, const RangeSet& intervals,
                 SnapshotMode snapshot, pg::RowSink sink);

// Those of them that meet some conditions, whose arguments and snapshot `how` has.
void read_stored_if(const Model& model, const Leaf& leaf, const RangeSet& intervals,
                    const pg::Statement& how, pg::FunctionRef<void(Query*)> add_conditions,
                    pg::RowSink sink);

// The rows of whichever leaves hold the intervals.
void read_stored(const Model& model, const RangeSet& intervals, SnapshotMode snapshot,
                 pg::RowSink sink);

bool holds_rows(const Model& model, const Leaf& leaf, Range intervals);

// The oldest interval that holds a row, apart from the ignored ones, if it is one of `among`.
std::optional<IntervalNo> oldest_occupied(const Model& model, const RangeSet& ignored,
                                          const RangeSet& among);

} // namespace strata
