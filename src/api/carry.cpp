// The functions for history that outlives its source.
#include "api/call.h"
#include "define/sealing.h"
#include "query/previous_rows.h"

namespace strata::api {

STRATA_ENTRY(previous_rows) {
    refuse_previous_rows();
}

STRATA_ENTRY(seal_after) {
    seal_after(call.required<Oid>("model"), call.optional<core::Span>("age"));
}

} // namespace strata::api
