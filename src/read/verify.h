// Checking a model against its query.
#pragma once

#include "model/model.h"
#include "plan/assessor.h"

namespace strata {

struct Discrepancy {
    std::optional<core::Period> period;
    std::int64_t missing_rows;
    std::int64_t extra_rows;
};

std::vector<Discrepancy> verify(Oid relid, std::optional<Instant> from, std::optional<Instant> to);

// For whoever is to run the query as the owner, which takes the right to refresh the model.
ModelState open_to_run(Oid relid);

} // namespace strata
