// The versions of a model with history that can still be read.
#pragma once

#include "catalog/models.h"

namespace strata::catalog {

void add_version(const Version& version);

// Forgets those up to and including the given one.
void forget_versions(Oid model, std::int64_t through);
void forget_all_versions(Oid model);

// Oldest first.
std::vector<Version> oldest_versions(Oid model, std::size_t limit,
                                     SnapshotMode snapshot = SnapshotMode::latest);
std::optional<Version> newest_version(Oid model, SnapshotMode snapshot = SnapshotMode::latest);

} // namespace strata::catalog
