#include "run/failures.h"

#include "core/schedule.h"
#include "model/access.h"
#include "pg/relation.h"

namespace strata {

void count_failure(catalog::Progress& progress, Instant started_at, Instant now) {
    progress.failures += 1;
    progress.failing_since = progress.failing_since.value_or(started_at);
    progress.retry_at = now + core::back_off(progress.failures);
}

std::string text_to_store(Oid model, const pg::Report& error) {
    if (error.message_may_quote &&
        (pg::class_row(model).relrowsecurity || source_with_row_security(model) != InvalidOid)) {
        return fmt("error {}, whose message is in strata.log", unpack_sql_state(error.code));
    }
    return error.message;
}

} // namespace strata
