// Connecting a background worker without what ALTER ROLE ... SET says of the role that it uses.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// Runs a guarded body that connects. Then every setting that came from the role is put back to
// what the server or the database gives it.
void connect_without_role_settings(Body connect);

} // namespace strata::pg
