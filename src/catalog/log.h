// A model's log of builds, failures and warnings.
#pragma once

#include "catalog/models.h"

namespace strata::catalog {

// Numbers the entries, appends them, and drops the oldest beyond strata.log_entries.
void append_log(Oid model, std::vector<LogEntry> entries);

// Oldest first.
std::vector<LogEntry> log_of(Oid model, SnapshotMode snapshot = SnapshotMode::latest);

// The same two for strata.builds. A database that has not been updated keeps none.
void append_builds(Oid model, std::vector<BuildEntry> entries);
std::vector<BuildEntry> builds_of(Oid model, SnapshotMode snapshot);

} // namespace strata::catalog
