// Running a model's query without publishing: to check the model against it, or to see its plan.
#pragma once

#include "model/model.h"

namespace strata {

struct Discrepancy {
    std::optional<core::Period> period;
    std::int64_t missing_rows;
    std::int64_t extra_rows;
};

std::vector<Discrepancy> verify(Oid relid, std::optional<Instant> from, std::optional<Instant> to);

// Without a range, for what would be built next.
std::vector<std::string> explain(Oid relid, std::optional<Instant> from, std::optional<Instant> to);

} // namespace strata
