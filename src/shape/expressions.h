// Small questions about one node of a query tree.
#pragma once

#include "pg/nodes.h"

namespace strata::shape {

using pg::as_node;
using pg::Depth;
using pg::elements;
using pg::find_nodes;

// The nodes of one type under `root`.
template <typename T>
std::vector<T*> nodes_tagged(NodeTag tag, Node* root, Depth depth = Depth::this_query) {
    std::vector<T*> found;
    for (Node* node : find_nodes(root, depth, [&](Node* node) { return nodeTag(node) == tag; })) {
        found.push_back(reinterpret_cast<T*>(node));
    }
    return found;
}

inline std::vector<Var*> columns_in(Node* expression) {
    return nodes_tagged<Var>(T_Var, expression);
}

// An expression, and the query in which its Vars are to be looked up.
struct Placed {
    Query* scope;
    Node* expression;
};

RangeTblEntry* entry_at(const Query* query, int index);

// What a column of a join, or of the grouping step, is another name for. Null for other entries.
Node* alias_of(const RangeTblEntry* entry, AttrNumber column);

// Null if there is no such column.
Node* output_at(const Query* query, AttrNumber column);

// What computes a column of the output, or all of them for column 0, in each arm of a set
// operation.
std::vector<Placed> outputs_of(Query* query, AttrNumber column);

// The expression without casts that leave its value as it is.
Node* without_relabeling(Node* expression);

bool is_null_constant(Node* expression);

Oid base_type_of(Node* expression);

// The value of an expression that is the same in every row and every run, or else null. An SQL NULL
// is a Const too.
const Const* fold(Node* expression);

// Nothing, unless the expression folds to a text that is not NULL.
std::optional<std::string> constant_text(Node* expression);

// The rest are guarded bodies.

// Whether the function is the one of that name in the schema "strata".
bool is_own_function(Oid function, const char* name);

// A stored query has $1 and $2 as calls of strata.range_start() and strata.range_end().
enum class Parameter { none, start, end };
Parameter parameter_of(Node* node);

bool is_previous_rows(Node* node);

// The default equality of the expression's type, or InvalidOid.
Oid default_equality(Node* expression);

// Whether two values of the expression are the same if they are equal. 1.0 and 1.00 are not.
bool equal_means_same(Node* expression);

} // namespace strata::shape
