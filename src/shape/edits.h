// The ways to make another query of a query. The result is a tree, and is never printed as SQL.
#pragma once

#include "shape/shape.h"

namespace strata::shape {

// A copy of a query that is altered at places which the original's shape names.
class Edit {
public:
    explicit Edit(const Shape& original);

    Query* query() const { return query_; }
    Query* query_of(const Level& level) const { return copies_.at(level.query); }

    // Lets the query see only those rows of the table that meet the condition. Its Vars are those
    // of the table's level.
    void filter(const Rel& table, Node* condition);

    // Makes the query read other rows in place of the table's. `rows` selects from one relation,
    // whose first columns are the given ones of the table, and gets its output here. The table's
    // other columns become NULL.
    void replace(const Rel& table, const std::vector<AttrNumber>& columns, Query* rows);

private:
    Query* query_;
    std::map<const Query*, Query*> copies_;
};

// A copy of the query in which each use of a CTE that is not recursive is a subquery of its own.
// Without volatile functions it gives the same rows. Null if the query has no CTE, or so many uses
// that the copy would be far larger than the query.
Query* with_ctes_inlined(const Shape& shape);

// A copy of the expression in which each of the given nodes is replaced.
Node* with_replacements(Node* expression, const std::map<Node*, Node*>& replacements);

// The rest are guarded bodies.

template <typename T>
T* copy_of(const T* node) {
    return static_cast<T*>(copyObjectImpl(node));
}

// Appends a column to a query's output.
void add_output(Query* query, Node* expression);

// CASE WHEN condition THEN value END.
Expr* make_case(const Node* condition, Expr* value);

// Whether the value itself is not NULL, whatever the fields of a row may be.
Node* make_not_null_test(const Node* value);

// SELECT * FROM (query).
Query* select_all_from(Query* query);

// Adds OFFSET 0, which keeps outer conditions from being pushed into the query, and plans no node.
void add_fence(Query* query);

} // namespace strata::shape
