// A table that is the whole nullable side of a left join.
//
// "products LEFT JOIN orders ON orders.product = products.id" is an inner join to the orders
// together with one row of NULLs for each key that has no order. So a change to the orders is its
// rows, plus such a padding row for each key that has lost its last order, less one for each key
// that has got its first.
//
// That takes a condition in which the two sides meet only in equalities.
#pragma once

#include "pg/rows.h"
#include "shape/edits.h"

namespace strata {

class LeftJoin {
public:
    // Nothing if the table is not such a side.
    static std::optional<LeftJoin> of(const shape::Rel& table);

    // The keys whose padding row has come or gone, each followed by 1 or -1. `changed` has those
    // columns of the changed rows, and then their signs. Reads the table under the active snapshot.
    pg::Spool padding(const std::vector<AttrNumber>& columns, pg::Spool changed) const;

    // These edit the join, and return the sign of its rows.

    // Leaves just the rows that have a partner, given the sign of the table's rows.
    Var* keep_partners(shape::Edit& edit, Var* sign) const;

    // Leaves just the padded rows of some keys. `keys` selects all of what padding() gave.
    Var* keep_padding(shape::Edit& edit, Query* keys) const;

private:
    // One side of an equality is the table's.
    struct Key {
        OpExpr* equality;
        Node* value;
    };

    explicit LeftJoin(const shape::Rel& table) : table_(&table) {}

    bool add_key(Node* condition);
    Query* keys_in(Query* rows, const std::vector<AttrNumber>* columns) const;
    JoinExpr* join_in(const shape::Edit& edit) const;

    const shape::Rel* table_;
    std::vector<Key> keys_;
    std::vector<Node*> on_table_;
    std::vector<Node*> on_other_side_;
};

} // namespace strata
