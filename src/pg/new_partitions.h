// Keeping a backend's idea of a table's partitions up with its snapshot.
//
// ATTACH PARTITION does not conflict with readers, so no lock makes them hear of it:
//
//  - a backend reads invalidations only when it takes a lock that it does not hold yet;
//  - a transaction sends them only after it has become visible to new snapshots;
//  - a statement is planned before it takes the snapshot that it runs with.
//
// Each way, a snapshot can show that an interval is built, or that a change has been dealt with,
// while the plan has no partition in which to find the rows.
#pragma once

#include "pg/guard.h"

struct PlannerInfo;

namespace strata::pg {

// Makes this backend know every partition, at any level, that its snapshots so far can see. Waits
// for no lock, and keeps none.
void learn_partitions(Oid relid);

// The same for several tables. Returns the partitions, sorted.
std::vector<Oid> learn_partitions(const std::vector<Oid>& tables);

// The partitioned tables that a query names.
std::vector<Oid> partitioned_tables(Query* query);

// The partitions that the plan which is being made knows of, and will go on knowing of.
std::vector<Oid> planned_partitions(PlannerInfo* planner, Oid relid);

} // namespace strata::pg
