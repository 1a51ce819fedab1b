// Tables whose rows are on other servers.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Whether Citus keeps its rows in shards, and so sends its writes past the table itself.
bool is_distributed(Oid relid);

// Whether it, or any partition or child of it, is a foreign or a distributed table.
bool has_remote_part(Oid relid);

} // namespace strata::pg
