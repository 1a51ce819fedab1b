// Small operations on query trees. All but the first are guarded bodies.
#pragma once

#include <map>

#include "pg/nodes.h"

namespace strata {

// A copy of the expression in which each of the given nodes is replaced.
Node* with_replacements(Node* expression, const std::map<Node*, Node*>& replacements);

template <typename T>
T* copy_of(const T* node) {
    return static_cast<T*>(copyObjectImpl(node));
}

// The expression without casts that leave its value as it is.
Node* without_relabeling(Node* expression);

bool is_null_constant(Node* expression);

inline bool is_union_all(const SetOperationStmt* operation) {
    return operation->op == SETOP_UNION && operation->all;
}

// Appends a column to a query's output.
void add_output(Query* query, Node* expression);

// A copy of the query in which each use of a CTE that is not recursive is a subquery of its own.
// Without volatile functions it gives the same rows. If there are too many uses, none is inlined.
Query* with_ctes_inlined(const Query* query);

// Whether two values of the expression's type are the same if they are equal. 1.0 and 1.00 are not.
bool equal_means_same(Node* expression);

// The default equality of the expression's type, or InvalidOid.
Oid default_equality(Node* expression);

} // namespace strata
