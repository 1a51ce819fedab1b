// Tables whose rows are on other servers.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

bool has_citus();

// Whether Citus keeps its rows in shards, and so sends its writes past the table itself.
bool is_distributed(Oid relid);

// The column by whose hash Citus spreads its rows, if it does.
std::optional<AttrNumber> distribution_column(Oid relid);

// Whether it, or any partition or child of it, is a foreign or a distributed table.
bool has_remote_part(Oid relid);

// Citus's workers evaluate a query under their own settings, so at::date would be a day in their
// time zone. This says whether the query may reach them, in work that as_role() has given settings.
bool must_send_settings(Query* query);

// Gives the workers those settings while the body runs.
void with_settings_sent(Body body);

} // namespace strata::pg
