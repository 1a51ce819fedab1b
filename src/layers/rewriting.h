// The pieces from which every cut makes its layer and its rest.
#pragma once

#include "core/layers.h"
#include "pg/guard.h"

namespace strata::layers {

struct Candidate {
    core::Cut cut;
    Query* query; // closed, with columns that a table can hold
    // If the rest takes the first rows in an order of the layer's columns: the SortGroupClauses,
    // each with a column's number as its reference.
    List* order = NIL;
};

// Gives the table that holds the candidate's rows, or InvalidOid if there is to be none.
using TableSource = pg::FunctionRef<Oid(const Candidate&)>;

// The values that the rest takes from below. A guarded body may use it.
class Held {
public:
    const std::vector<Node*>& values() const { return values_; }

    // Counts from 0, and adds the value if it is new.
    std::size_t index_of(Node* value);
    Node* column_for(Node* value);

private:
    std::vector<Node*> values_;
};

// A guarded body that gives what is to stand for a node, or null to look at the node's parts.
using Replacer = pg::FunctionRef<Node*(Node*)>;

Node* replaced(Node* node, Replacer replacer);
List* replaced(List* nodes, Replacer replacer);

// These three are guarded bodies.
bool can_be_stored(Node* value);
bool is_correlated_subquery(Node* node);
bool depends_on_rows(Node* node, void* context = nullptr);

// For the layer.

// The level's FROM and WHERE, with no output yet.
Query* joined_rows_of(const Query* level);

// With these a group's stored row is enough to subtract rows from.
void add_counts(Query* layer);

Oid table_if_storable(const Candidate& candidate, TableSource table_for);

// For the rest.

Query* select_from(const std::string& from, List* targets);
void take_order_and_limit(const Query* level, Query* rest);

// All that comes after the level's grouping.
void take_later_stages(const Query* level, Query* rest);

} // namespace strata::layers
