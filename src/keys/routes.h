// The routes from a changed row of one table to the values that it can have an effect on.
//
// Take a row of the result that the change adds, removes or alters. It has a witness: the changed
// row together with a row of each table that it was joined to, before the change or after. The
// witness satisfies the query's equalities, so following those from the changed row finds it, and
// the wanted values are expressions of its rows.
//
// Which tables a witness has depends on choices: whether an outer join found a partner, and which
// arm of a union gave a row. There is a route for each combination of the choices that matter.
#pragma once

#include "shape/description.h"
#include "shape/obstacles.h"

namespace strata {

using shape::Description;
using shape::Obstacle;
using shape::Obstacles;
using shape::Rel;

// In a route's expressions, a Var is a column of a table, and its varno is that rel's id.

struct Hop {
    const Rel* table;
    std::vector<Node*> conditions; // on its columns and those of the tables before
};

struct Route {
    std::vector<Hop> hops;
    std::vector<Node*> values; // one for each target
};

// A column of the query's output; or, if a table is given, a column of the witness's row of it.
struct Target {
    AttrNumber column;
    const Rel* table = nullptr;
};

struct Routes {
    std::vector<Route> all{};
    Obstacles obstacles{}; // if there are any, the values cannot be found
};

// The changed table must be in the query's own tree.
Routes find_routes(const Description& query, const Rel& changed, const std::vector<Target>& targets,
                   shape::Budget& budget);

// The ids of the tables whose columns a route's expression has.
std::set<int> tables_in(Node* expression);

} // namespace strata
