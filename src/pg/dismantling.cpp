#include "pg/dismantling.h"

#include "pg/postgres.h"
#include "pg/settings.h"

extern "C" {
#include <catalog/namespace.h>
#include <utils/guc.h>
#include <utils/rls.h>
}

namespace strata::pg {

bool is_restoring() {
    return !check_function_bodies && !row_security && *namespace_search_path == '\0';
}

// Anyone can make a restore's settings, but anyone can also set strata.allow_writes: the refusals
// prevent accidents, and ownership decides what is allowed.
bool may_dismantle() {
    return settings::allow_writes || is_restoring();
}

} // namespace strata::pg
