// The user's own query, made to give only the rows of some keys.
//
// A filter on its output would be enough for that, but would save nothing. So tables are filtered
// too, which the routes allow: a row whose routes lead to none of the keys has no effect on them,
// and may as well not be there. Rows of other keys may then come out wrong, and the filter drops
// them.
//
// One table of each join is filtered, and the planner reaches the others from it. It cannot do that
// into a subquery that groups, so such a subquery counts as a join of its own. A correlated
// subquery needs no filter, since it is run only for the rows of the query around it.
#pragma once

#include "keys/key_condition.h"
#include "keys/reach.h"

namespace strata {

// The expression of a table's own row that every route gives for one of its values. Null if there
// is none.
KeyOperand own_value(const RoutedTable& routed, std::size_t position);

// A tree, and how to run it under the active snapshot.
struct Restricted {
    Query* query;
    pg::Statement statement;
};

// Makes another query of a copy of the model's, with the time and the key in their places.
using Reshape = pg::FunctionRef<Query*(Query*)>;

inline constexpr auto as_it_is = [](Query* query) { return query; };

class RestrictedQuery {
public:
    RestrictedQuery(const Model& model, const Split& split);

    // The queries that together give the keys' rows: mostly one. The intervals must be such as one
    // call of the query can compute.
    std::vector<Restricted> bound(const KeyValues& keys, const RangeSet& intervals,
                                  Reshape reshape) const;

    // Adds the condition to a query whose first columns are the model's.
    void filter(Query* select, const KeyCondition& condition) const;

private:
    // A table that is filtered on some of the key's columns, by its own values or by its one route.
    struct Filter {
        const RoutedTable* routed;
        std::vector<std::size_t> columns;
        bool is_by_route = false;
    };

    void restrict_join(const Rel& top, const std::vector<const RoutedTable*>& tables);
    Node* condition_of(const Filter& filter, const KeyCondition& among_keys) const;
    Node* limits_of(const RoutedTable& routed, const RangeSet& buckets) const;

    const Model& model_;
    const Split& split_;
    std::vector<Filter> filters_;
};

} // namespace strata
