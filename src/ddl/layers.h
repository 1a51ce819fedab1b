// Keeping other people's DDL off the tables of layers. storage/layer_tables.h says why.
#pragma once

#include "pg/dependencies.h"

namespace strata {

// Refuses a statement that names a layer, unless it leaves the layer as it is.
void refuse_ddl_on_layers(Node* statement);

// Drops the layers that a DROP would otherwise fail on, as it does on a table that has a column of
// the type, or that belongs to an extension. The next build fills them again.
void drop_layers_among(const pg::Objects& dropped);

// The same for ALTER DOMAIN, which would judge a layer's rows: stale ones, and the NULLs of an
// outer join.
void drop_layers_of_domain(const AlterDomainStmt* statement);

} // namespace strata
