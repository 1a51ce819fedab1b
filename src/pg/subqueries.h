// Helps to write SQL around query trees, which are never printed.
#pragma once

#include "pg/sql.h"

namespace strata::pg {

using NamedQuery = std::pair<const char*, Query*>;

// Like prepare(), for a text that may also name these queries as tables. They must have been
// rewritten, and must refer to nothing outside themselves.
Query* prepare_over(Statement statement, const std::vector<NamedQuery>& queries);

// The type's default equality as "OPERATOR(schema.name)", which no search path can change. Nothing
// if it has none that the parser would find.
std::optional<std::string> equality_operator(Oid type);

} // namespace strata::pg
