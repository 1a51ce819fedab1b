// Giving a model other columns, another grid or another time column.
#pragma once

#include "model/model.h"

namespace strata {

// What a reshape may lose of the rows that cannot be rebuilt.
enum class Loss {
    none,
    values, // those of a column that the new query drops or narrows
    rows,   // also those rows that cannot be carried over
};

// What is not given stays as it is.
struct Shape {
    std::string query;
    std::optional<std::string> time_column;
    std::optional<core::Span> grain;
    std::optional<std::string> time_zone;
    std::optional<Instant> origin{};
    Loss loss;
};

void reshape(Oid relid, const Shape& shape);

} // namespace strata
