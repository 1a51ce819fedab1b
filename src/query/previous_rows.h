// strata.previous_rows(): a model's own rows of the interval before.
//
// The function is a marker and is never run. Before each call of the query, every use of it is
// replaced by a scan of a spool. So the planner knows how many rows there are, and no code that the
// query calls can get at them.
#pragma once

#include "model/model.h"
#include "pg/rows.h"
#include "shape/description.h"

namespace strata {

// Refuses a use of the function that cannot work.
void check_previous_rows(const Model& model, const shape::Description& query);

// Records in the ledger whether the query uses it. To be called whenever that may have changed.
void derive_chaining(Model& model, const shape::Description& query);

// The name under which a statement must provide the spool.
inline constexpr const char* kPreviousRows = "strata_previous_rows";

// Makes the tree read the spool, which has the model's columns, wherever it calls the function.
void substitute_previous_rows(const Model& model, Query* tree, pg::Spool rows);

// The same for a query that is only being tried, whose spool may have any columns.
void substitute_trial_rows(const Model& model, Query* tree, pg::Spool rows);

// What the function does if it is run after all.
[[noreturn]] void refuse_previous_rows();

} // namespace strata
