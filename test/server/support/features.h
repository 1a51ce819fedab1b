// The database of test/stored/features.sql, for tests that copy it somewhere and carry on there.
#pragma once

#include "support/cluster.h"

namespace strata::test {

// Unlike empty(), a comparison with this prints the rows when it fails.
inline const Rows kNone;

void load_features(const Cluster& cluster, const std::string& database,
                   const std::string& role = "postgres");

// All that a user can see of its models: definitions, progress, rows and history.
Rows describe_features(Connection& db);

// Writes to its sources, runs its models two days further, and tries the audit and the write guard.
// Returns whatever is then wrong, by queries on the sources.
Rows faults_in_carrying_on(Connection& db);

} // namespace strata::test
