#include "pg/dismantling.h"

#include "pg/postgres.h"
#include "pg/settings.h"

extern "C" {
#include <catalog/namespace.h>
#include <utils/guc.h>
#include <utils/rls.h>
}

namespace strata::pg {

// pg_dump's scripts begin by making all three settings. Anyone can do the same, but anyone can also
// set strata.allow_writes: the refusals prevent accidents, and ownership decides what is allowed.
bool may_dismantle() {
    const bool is_restoring =
        !check_function_bodies && !row_security && *namespace_search_path == '\0';
    return settings::allow_writes || is_restoring;
}

} // namespace strata::pg
