// Keeping models fresh on commit, and saying when they are not.
#include "define/lag.h"
#include "api/call.h"
#include "read/freshness.h"
#include "read/status.h"

namespace strata::api {

STRATA_ENTRY(set_lag) {
    set_lag(call.required<Oid>("model"), call.optional<core::Span>("lag"));
}

STRATA_ENTRY(monitored_models) {
    call.begin_rows();
    for (const Oid model : monitored_models()) {
        call.add_row([&] { return std::vector{relation(model)}; });
    }
}

STRATA_ENTRY(describe_freshness) {
    call.begin_rows();
    const Oid relid = call.required<Oid>("relation");
    Assessor assessor = assessor_for_readers();
    if (!may_monitor(relid) || assessor.find(relid) == nullptr) {
        return;
    }
    const std::string state = status_of(assessor, relid).state;
    const core::Instant since = stale_since(assessor, relid);
    call.add_row([&] {
        return std::vector{text(state), since == core::kDistantFuture ? Cell{} : integer(since),
                           maybe(assessor.of(relid).model.definition.lag, span)};
    });
}

} // namespace strata::api
