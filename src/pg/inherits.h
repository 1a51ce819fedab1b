// The parents and children of a table, by partitioning or by inheritance.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// InvalidOid if it is no partition.
Oid parent_of(Oid relid);

// Its direct parents.
std::vector<Oid> parents_of(Oid relid);

// Its direct children, as of now. Unlike find_inheritance_children(), it believes no cache.
std::vector<Oid> committed_children(Oid relid);

// Whether the table has become the other's child too late for the active snapshot to see that.
bool is_attached_after_snapshot(Oid child, Oid parent);

// Its direct children, as the active snapshot sees them.
std::vector<Oid> children_in_snapshot(Oid relid);

} // namespace strata::pg
