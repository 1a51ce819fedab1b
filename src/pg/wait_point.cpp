#include "pg/wait_point.h"

#include "pg/guard.h"
#include "pg/settings.h"

extern "C" {
#include <catalog/pg_collation.h>
#include <utils/fmgrprotos.h>
}

namespace strata::pg {

void wait_point(const char* name) {
    if (!settings::wait_points) {
        return;
    }
    call([&] {
        const Datum key =
            DirectFunctionCall1Coll(hashtext, DEFAULT_COLLATION_OID, CStringGetTextDatum(name));
        DirectFunctionCall2(pg_advisory_lock_shared_int4, Int32GetDatum(0), key);
        DirectFunctionCall2(pg_advisory_unlock_shared_int4, Int32GetDatum(0), key);
    });
}

} // namespace strata::pg
