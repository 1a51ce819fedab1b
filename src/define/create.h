// Creating a model of any kind.
#pragma once

#include "kinds/kind.h"

namespace strata {

struct Request {
    std::string name{};
    catalog::Definition definition{}; // its kind, query and options
    ColumnNames columns{};
    std::optional<std::string> time_zone{};
    bool or_replace = false;
};

Oid create_model(Request request);

} // namespace strata
