// Cutting one level of a query in two: a layer's query, and a rest that reads the layer's table and
// gives what the level gave.
#pragma once

#include "core/layers.h"
#include "layers/levels.h"
#include "pg/function_ref.h"
#include "pg/postgres.h"

namespace strata::layers {

struct Candidate {
    core::Cut cut;
    Query* query; // closed, with columns that a table can hold
    // If the rest takes the first rows in an order of the layer's columns: the SortGroupClauses,
    // each with a column's number as its reference.
    List* order = NIL;
};

// Gives the table that holds the candidate's rows, or InvalidOid if there is to be none.
using TableSource = pg::FunctionRef<Oid(const Candidate&)>;

// Each returns the rest, or null if the cut cannot be made or gets no table. None alters the level.

// For Cut::groups and Cut::joined_rows.
Query* cut_below_stages(const OpenLevel& level, core::Cut cut, TableSource table_for);

// For Cut::keyed_rows and Cut::result.
Query* cut_above_stages(const Query* level, core::Cut cut, TableSource table_for);

Query* cut_into_finer_groups(const OpenLevel& level, TableSource table_for);

} // namespace strata::layers
