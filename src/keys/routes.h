// The routes from a changed row of one table to the values that it can have an effect on.
//
// A witness satisfies the query's equalities, so following those from the changed row finds it, and
// the wanted values are expressions of its rows. There is a route for each combination of the
// choices that matter.
#pragma once

#include "keys/witness.h"

namespace strata {

struct Hop {
    const Rel* table;
    std::vector<Node*> conditions; // on its columns and those of the tables before
};

struct Route {
    std::vector<Hop> hops;
    std::vector<Node*> values; // one for each target
};

struct Routes {
    std::vector<Route> all{};
    Obstacles obstacles{}; // if there are any, the values cannot be found
};

// The changed table must be in the query's own tree.
Routes find_routes(const Description& query, const Rel& changed, const std::vector<Target>& targets,
                   shape::Budget& budget);

// The query's conditions on the table's row alone, written as a hop's are. A row that fails one has
// no effect, and so leads nowhere.
std::vector<Node*> filters_on(const Description& query, const Rel& table);

} // namespace strata
