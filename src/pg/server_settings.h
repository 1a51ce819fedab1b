// Settings as the server and the database give them, whatever a role or a session has set.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Nothing if they give none.
std::optional<std::string> server_setting(const std::string& name);

// The rest are about custom settings: those with a dot in their name.

struct CustomSetting {
    std::string name;
    bool is_placeholder; // no library defines it, as with app.tenant
};

// Those that this session or its role has set, and any user may. An extension's library is loaded
// first if it has one among them, since only the library knows the default.
std::vector<CustomSetting> settings_of_session();

// The names, in lower case, that begin so and that the server or the database gives a value.
std::vector<std::string> configured_settings(const std::string& prefix);

} // namespace strata::pg
