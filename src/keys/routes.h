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

#include <set>

#include "keys/lineage.h"

namespace strata {

// In a route's expressions, a Var is a column of a table, and its varno is that part's id.

struct Hop {
    const Part* table;
    std::vector<Node*> conditions; // on its columns and those of the tables before
};

struct Route {
    std::vector<Hop> hops;
    std::vector<Node*> values; // one for each target
};

// A column of the query's output; or, if a table is given, a column of the witness's row of it.
struct Target {
    AttrNumber column;
    const Part* table = nullptr;
};

struct Routes {
    std::vector<Route> all{};
    std::string obstacle{}; // if not empty, the values cannot be found

    bool exist() const { return obstacle.empty(); }
};

Routes find_routes(const Lineage& lineage, const Part& changed, const std::vector<Target>& targets);

// The Vars of an expression, and the ids of the tables that they belong to.
std::vector<Var*> columns_in(Node* expression);
std::set<int> tables_in(Node* expression);

} // namespace strata
