// Values of search_path.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// The names in it, without their quotes.
std::vector<std::string> schemas_in(const std::string& path);

// False if there is no such schema.
bool has_schema_privilege(Oid role, const std::string& schema, const char* privilege);

// A path from effective_search_path(), so written that the role's current_schema() is not
// pg_catalog. Names resolve as before, since pg_catalog is searched first unless it is listed.
std::string with_implicit_catalog(const std::string& path, Oid role);

} // namespace strata::pg
