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

OwnValue own_value(const Scan& scan, std::size_t position);

class RestrictedQuery {
public:
    // Alters the split's tree.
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
    // A table's own FROM in the tree, where its conditions go.
    struct Filtered {
        const Scan* scan;
        FromExpr* from;
        Node* conditions;
    };

    void restrict_join(const Part& top, const std::vector<const Scan*>& scans);
    void add_condition(const Scan& scan, Node* condition);
    Node* in_place(const Scan& scan, Node* expression, int levels_up) const;
    Node* has_route_to_keys(const Scan& scan) const;

    const Model& model_;
    const Split& split_;
    std::vector<Node*> outputs_; // the key's columns
    std::vector<Filtered> filtered_;
};

} // namespace strata
