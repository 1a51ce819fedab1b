// Entries of a model's log.
#pragma once

#include "model/model.h"

namespace strata {

// An entry whose duration ends now. The second is for an error or a warning.
catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at);
catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at,
                            const pg::Report& report);

// For an error that concerns no interval in particular.
catalog::LogEntry log_entry(Instant started_at, const pg::Report& report);

} // namespace strata
