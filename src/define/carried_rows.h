// Rows that a new model takes from the relation that it replaces. As the model's owner.
#pragma once

#include "model/model.h"
#include "pg/sql.h"

namespace strata {

// For a guarded body. The time of a row in a time-range model's shape; NULL counts as infinity.
Instant time_of_row(const Model& model, TupleTableSlot* row);

// Whether every value of the one column is the same value once it is assigned to the other.
bool keeps_values(const FormData_pg_attribute& from, const FormData_pg_attribute& to);

// Adds to the spool the rows of `table` that meet the condition, whose arguments `how` has. They
// get the spool's columns by name, with assignment casts, and NULL for a column that the table
// lacks.
void read_by_name(Oid table, const std::string& condition, pg::Statement how, pg::Spool rows);

// Loads a model that is empty and that nobody else can see yet. The rows are frozen, so a reader
// whose snapshot is older than the model sees them too.
void load_carried(const Model& model, pg::Spool rows);

// Writes again, frozen, every leaf of such a model that has intervals other than the loaded ones.
void freeze_built(const Model& model, const RangeSet& loaded);

// How far back a time-range model's inputs have rows.
struct SourceStart {
    Instant oldest_row = core::kDistantPast;   // of the input that begins last
    IntervalNo first_whole = core::kBeforeAll; // the first interval that reads nothing older
    Instant oldest_of_all = core::kDistantFuture;
};

// If no input's times can be read, this goes by the rows that the query gives for `probed`.
SourceStart find_source_start(const Model& model, Range probed);

} // namespace strata
