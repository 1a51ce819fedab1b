// DDL on tracked sources: following tables that join and leave them, and guarding the triggers.
#pragma once

#include "model/model.h"

namespace strata::tracking {

// For the event triggers at the start and the end of a command.
void before_ddl(const Node* command);
void after_ddl(const Node* command);

} // namespace strata::tracking
