// Giving a model other columns, another grid or another time column.
#pragma once

#include "model/model.h"

namespace strata {

// What is not given stays as it is.
struct Shape {
    std::string query;
    std::optional<std::string> time_column;
    std::optional<core::Span> grain;
    std::optional<std::string> time_zone;
    std::optional<Instant> origin;
    bool discard; // rows that can be neither rebuilt nor carried may be lost
};

void reshape(Oid relid, const Shape& shape);

} // namespace strata
