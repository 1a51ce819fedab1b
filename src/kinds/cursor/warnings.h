// What a cursor model says when its source may give rows below the floor, where it does not look.
// Both functions run as the model's owner.
#pragma once

#include "model/model.h"
#include "pg/rows.h"

namespace strata {

// For a new query: warns of each way in which its rows can turn up out of the cursor's order.
void warn_of_late_rows(const Model& model, Query* query);

// For a refresh that has read `fresh` from the floor on: warns if the source has started again
// from lower values.
void warn_if_cursor_went_back(const Model& model, const std::string& floor, pg::Spool fresh);

} // namespace strata
