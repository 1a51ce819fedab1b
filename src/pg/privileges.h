// What the current user, or another role, may do with a relation.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

bool is_owner(Oid relid);
bool has_privilege(Oid relid, AclMode privilege);
bool may_read_any_column(Oid relid);
void require_owner(Oid relid);

// Gives `to` exactly the privileges that `from` has, with their grantors; its columns by name. The
// two must have one owner.
void copy_privileges(Oid from, Oid to);

// The rest is about any role. None of it raises an error if the relation is gone.

bool role_has_privilege(Oid relid, Oid role, AclMode privilege);
bool may_read_column(Oid relid, const std::string& column, Oid role);

// False if the table's row security applies to the role, whatever its policies say.
bool may_see_all_rows(Oid source, Oid role);

} // namespace strata::pg
