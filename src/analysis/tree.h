// Finding one's way around a query tree: its nodes, its nesting, and where a column comes from.
#pragma once

#include "pg/nodes.h"

namespace strata::analysis {

using pg::as_node;
using pg::Depth;
using pg::elements;
using pg::find_nodes;

// Whether the function is the one of that name in the schema "strata". For a guarded body.
bool is_own_function(Oid function, const char* name);

enum class Parameter { none, start, end };

// Whether the node is $1 or $2. For a guarded body.
Parameter parameter_of(Node* node);

std::vector<Node*> find_parameters(Node* root);

// The range table entries that read an input, in the order of first use.
std::vector<RangeTblEntry*> find_scans(Query* query);

RangeTblEntry* entry_at(const Query* query, int index);

// What a column of a join, or of the grouping step, is another name for. Null for other entries.
Node* alias_of(const RangeTblEntry* entry, AttrNumber column);

// Null if there is no such column.
Node* output_at(const Query* query, AttrNumber column);

// An expression, and the query in which its Vars are to be looked up.
struct Placed {
    Query* scope;
    Node* expression;
};

class Tree {
public:
    explicit Tree(Query* root);

    Query* ancestor(Query* query, Index levels) const;

    // Null unless the entry reads a CTE.
    CommonTableExpr* cte_of(Query* scope, const RangeTblEntry* entry) const;

    // The query behind a subquery, view or CTE, or else null.
    Query* body_of(Query* scope, const RangeTblEntry* entry) const;

    // The expressions, one step down, whose values the Var takes. None for a table's column.
    std::vector<Placed> sources_of(Query* scope, const Var* var) const;

private:
    std::map<const Query*, Query*> parents_;
};

// What computes a column of the output, or all of them for column 0, in each arm of a set
// operation.
std::vector<Placed> outputs_of(Query* query, AttrNumber column);

// Limits the work of a proof. CTEs that each read the one before twice would make it exponential.
class Budget {
public:
    struct Exhausted {};

    // Also checks the depth of the stack, and for interrupts.
    void spend();

private:
    int left_ = 500'000;
};

} // namespace strata::analysis
