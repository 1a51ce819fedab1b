// The condition that a row's values are among some keys.
//
// A few keys that are every combination of their columns' values are listed: a = ANY ($1) AND
// b = ANY ($2). The planner then knows how common each value is, and which partitions have it. Any
// other set is joined: (a, b) IN (SELECT ... FROM the keys). That looks up each tuple by an index,
// or else hashes them within work_mem. A join finds no NULLs, so the keys of one such condition
// must all have theirs in the same columns.
#pragma once

#include "keys/key_values.h"
#include "pg/sql.h"

namespace strata {

// The columns of a set of keys for these outputs of a query, whose types and collations decide
// equality.
TupleDesc key_columns(const Query* query, const std::vector<AttrNumber>& outputs);

// Divides the keys into sets that one condition can test for.
std::vector<KeyValues> testable_sets(const KeyValues& keys);

// What a row has for one column of the key.
struct KeyOperand {
    Node* value = nullptr;

    // By way of an outer join, the row may bear on a key that is NULL here, whatever its value.
    bool may_be_padded = false;
};

class KeyCondition {
public:
    // Adds to the statement the parameters or the table that the condition reads.
    KeyCondition(const KeyValues& keys, pg::Statement& statement);

    // Takes an operand for each of the keys' columns.
    Node* on(const std::vector<KeyOperand>& operands) const;

private:
    struct Column {
        Node* list = nullptr; // the parameter, if it has values and they are listed
        int joined = 0;       // its position in `rows_`, if it has values and they are not
        bool has_null = false;
    };

    Node* on_column(int column, const KeyOperand& operand) const;

    TupleDesc types_;
    std::vector<Column> columns_;
    Query* rows_ = nullptr;
};

} // namespace strata
