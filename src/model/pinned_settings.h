// The built-in settings that change what a query gives, such as default_text_search_config.
//
// A model keeps the values that they had when its query was defined, so that its rows do not depend
// on the connection that refreshes it.
#pragma once

#include "pg/session.h"

namespace strata {

// Stores this connection's values for the model, whose work lock the caller holds.
void pin_settings(Oid model);

// The same, unless it has some. A model made by 0.1.0 has none until its first refresh.
void pin_missing_settings(Oid model);

// The pinned values that this connection has yet to set.
pg::Settings pinned_settings(Oid model);

} // namespace strata
