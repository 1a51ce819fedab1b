// A moment: one snapshot that several queries read, and that nothing can change under them.
//
// A snapshot alone is not enough, because three things ignore it:
//
//  - TRUNCATE, and a rewrite, give a table new files in which an older snapshot finds no rows;
//  - COPY FREEZE, and a model's swap, load rows that every snapshot sees;
//  - a plan has the partitions that are attached when it is made, whatever its snapshot.
//
// The first two need ACCESS EXCLUSIVE, so the tables and their descendants are locked before the
// snapshot is taken. No reader's lock keeps ATTACH PARTITION out, so plans that are made for the
// moment leave out the children that its snapshot does not see attached.
#pragma once

#include <set>

#include "pg/guard.h"

namespace strata::pg {

// Takes a snapshot, and runs the body with that as the active one. The caller has locked the
// tables, among which are all their descendants. Any that have been attached since are locked
// first.
void with_moment(std::set<Oid> tables, Body body);

bool is_in_moment();

// Runs the body under the active snapshot, advanced to see all that this transaction has written.
void with_own_writes(Body body);

// Runs a body that plans a query for the active snapshot.
void plan_for_snapshot(Body body);

// Whether another connection to this database may hold a snapshot that is older than the moment's.
bool has_older_snapshot();

} // namespace strata::pg
