// What a failed refresh leaves in a model's progress.
#pragma once

#include "model/model.h"

namespace strata {

// Counts one more failed run in a row, and sets the time of the next try.
void count_failure(catalog::Progress& progress, Instant started_at, Instant now);

// The error's text for a model's progress and ledger. Those are dumped, and so are open to roles
// that row security keeps from the rows.
std::string text_to_store(Oid model, const pg::Report& error);

// When the worker tries the model again. Nothing unless it is failing.
std::optional<Instant> time_of_retry(const catalog::Progress& progress);

// The next two are for the worker, after a try that began at the given time. They pass over a model
// that somebody else holds by now, and wait for no lock on any model.

// Returns whether the try has counted a failure against the model, and if so sets its pause.
bool pace_failure(Oid model, Instant began);

// For an error that the try could not record: a cancel, a lock that it could not get, the end of
// the process.
void record_failure(Oid model, Instant began, const pg::Report& error);

} // namespace strata
