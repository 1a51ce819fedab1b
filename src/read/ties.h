// A LIMIT or an OFFSET that falls among rows which sort alike may take any of them.
#pragma once

#include "pg/rows.h"
#include "pg/sql.h"

#include <optional>

namespace strata {

// Of the results that the query could give, the one that has the most in common with the stored
// rows. Nothing unless the query ends in a constant LIMIT or OFFSET.
//
// It runs the query, which it consumes, as the statement says.
std::optional<pg::Spool> nearest_result(Query* query, const pg::Statement& statement,
                                        pg::Spool stored);

} // namespace strata
