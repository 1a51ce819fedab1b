// What DDL means for the models of define/lost_query.h.
#pragma once

#include "pg/guard.h"

namespace strata {

// At the start of a statement, once the models whose queries it drops are locked.
void watch_lost_queries(Node* statement);

} // namespace strata
