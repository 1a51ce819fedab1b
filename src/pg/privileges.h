// What the current user may do with a relation.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

bool is_owner(Oid relid);
bool has_privilege(Oid relid, AclMode privilege);
bool may_read_any_column(Oid relid);
void require_owner(Oid relid);

} // namespace strata::pg
