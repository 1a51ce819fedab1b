// What another query would change in a model.
#pragma once

#include "model/model.h"
#include "pg/rows.h"

namespace strata {

// Gives `removed` each stored row that the query would not give, and then `added` each row that it
// would add. A row is one jsonb value, so the query may have other columns. Sealed and unbuilt
// intervals are left out. It writes nothing.
void preview(Oid relid, const std::string& query, std::optional<Instant> from,
             std::optional<Instant> to, pg::RowSink removed, pg::RowSink added);

} // namespace strata
