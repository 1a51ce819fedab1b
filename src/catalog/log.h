// A model's log of builds, failures and warnings.
#pragma once

#include "catalog/models.h"

namespace strata::catalog {

// Numbers the entries, appends them, and drops the oldest beyond strata.log_entries.
void append_log(Oid model, std::vector<LogEntry> entries);

// Oldest first.
std::vector<LogEntry> log_of(Oid model, SnapshotMode snapshot = SnapshotMode::latest);

} // namespace strata::catalog
