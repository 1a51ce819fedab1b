// A cursor model's unique key: one row for each, the newest. NULL is a value like any other.
#pragma once

#include "model/model.h"
#include "pg/rows.h"

namespace strata {

// Refuses a column that cannot be part of a key.
void check_key_column(TupleDesc columns, int position);

// Keeps the row with the highest cursor for each key.
// Refuses two different rows with one key and one cursor value.
pg::Spool newest_by_key(const Model& model, pg::Spool rows);

// The model's rows that have the keys of these, each followed by its ctid.
void read_stored_by_key(const Model& model, pg::Spool rows, pg::RowSink sink);

} // namespace strata
