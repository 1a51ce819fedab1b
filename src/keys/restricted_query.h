// The user's own query, made to give only the rows of some keys.
//
// A filter on its output would be enough for that, but would save nothing. So tables are filtered
// too, which the routes allow: a row whose routes lead to none of the keys has no effect on them,
// and may as well not be there. Rows of other keys may then come out wrong, and the filter drops
// them.
//
// One table of each join is filtered, and the planner reaches the others from it. It cannot do that
// into a subquery that groups, so such a subquery counts as a join of its own.
#pragma once

#include "keys/reach.h"

namespace strata {

// The expression of a table's own row that every route gives for one of its values, if there is
// one.
struct OwnValue {
    Node* value = nullptr;
    NullKey null_key = NullKey::is_null_value;
};

OwnValue own_value(const RoutedTable& routed, std::size_t position);

class RestrictedQuery {
public:
    RestrictedQuery(const Model& model, const Split& split);

    // How to run the trees below for the keys, under the active snapshot.
    pg::Statement statement_for(const KeyValues& keys) const;

    // The intervals must be such as one call of the query can compute.
    Query* bound(const RangeSet& intervals) const;

    // The same for a query that `reshape` makes of a copy, with the time and the key in their
    // places.
    Query* bound(const RangeSet& intervals, pg::FunctionRef<Query*(Query*)> reshape) const;

    // Adds the filter to a query whose first columns are the model's.
    void filter(Query* select) const;

private:
    void restrict_join(const Rel& top, const std::vector<const RoutedTable*>& tables);

    Node* in_place(const RoutedTable& routed, Node* expression, int levels_up) const;
    Node* has_route_to_keys(const RoutedTable& routed) const;

    const Model& model_;
    const Split& split_;
    std::vector<Node*> outputs_;                          // the key's columns
    std::multimap<const RoutedTable*, Node*> conditions_; // on the tables that are filtered
};

} // namespace strata
