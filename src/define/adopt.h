// Making a model of a materialized view, or of a table and its query, under the same name.
#pragma once

#include "define/moving_in.h"

namespace strata {

struct Adoption {
    Oid relation;
    std::optional<std::string> query;
    std::optional<std::string> time_column;
    std::optional<core::Span> grain;
    std::optional<std::string> time_zone;
};

void adopt(const Adoption& adoption, Commits commits);

} // namespace strata
