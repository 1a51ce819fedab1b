// Creating a model of any kind.
#pragma once

#include "kinds/kind.h"
#include "model/option_table.h"

namespace strata {

struct Request {
    std::string name{};
    catalog::Definition definition{}; // its kind, query and options
    ColumnNames columns{};
    std::optional<std::string> time_zone{};
    bool or_replace = false;
    std::vector<const Option*> arguments{}; // the options that the function has an argument for
};

Oid create_model(Request request);

} // namespace strata
