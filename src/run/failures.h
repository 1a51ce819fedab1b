// What a failed refresh leaves in a model's progress.
#pragma once

#include "model/model.h"

namespace strata {

// Counts one more failed run in a row, and sets the time of the next try.
void count_failure(catalog::Progress& progress, Instant started_at, Instant now);

// The error's text for a model's progress and ledger. Those are dumped, and so are open to roles
// that row security keeps from the rows.
std::string text_to_store(Oid model, const pg::Report& error);

} // namespace strata
