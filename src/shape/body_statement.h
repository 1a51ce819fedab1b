// What the body of a function is made of, whatever its language.
#pragma once

#include "pg/nodes.h"

namespace strata::shape {

// A statement of a body, or one of its expressions as a SELECT.
struct BodyStatement {
    Query* query;
    const char* text = nullptr; // if it is parsed anew in each session
    bool is_discarded = false;  // as that of PERFORM is: nothing takes its output
};

using BodyStatements = std::vector<BodyStatement>;

// These two are guarded bodies.

// SELECT value.
Query* query_of_value(Node* value);

// Adds the cast by which a column of the output reaches a variable or a result of that type.
void convert_output(Query* query, AttrNumber column, Oid type);

} // namespace strata::shape
