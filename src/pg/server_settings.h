// Settings as the server and the database give them, whatever a role or a session has set.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Nothing if they give none.
std::optional<std::string> server_setting(const std::string& name);

// The names, such as app.tenant, that this session has a value for and no library defines.
std::vector<std::string> custom_settings();

} // namespace strata::pg
