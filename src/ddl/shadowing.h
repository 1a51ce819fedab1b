// A function's body binds its names when it runs. So a relation that takes a name can change a
// model's result, by hiding another that is further down the search path.
#pragma once

#include "pg/dependencies.h"

namespace strata {

struct Shadowing {
    std::string name;
    std::vector<Oid> stored_queries; // of the models whose functions may come to read it
};

// To be called before the statement runs.
Shadowing shadowing_by(const Node* statement);

} // namespace strata
