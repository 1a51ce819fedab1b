// The backend's nodes and lists: making them, and finding them in a tree.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

template <typename T>
Node* as_node(T* node) {
    return reinterpret_cast<Node*>(node);
}

template <typename T>
std::vector<T*> elements(const List* list) {
    std::vector<T*> result;
    result.reserve(list_length(list));
    for (int n = 0; n < list_length(list); ++n) {
        result.push_back(static_cast<T*>(list_nth(list, n)));
    }
    return result;
}

enum class Depth { this_query, all_queries };

// The nodes under `root` that pass the test, which is a guarded body. Range table entries count as
// nodes, and so does a nested query that is not entered.
std::vector<Node*> find_nodes(Node* root, Depth depth, FunctionRef<bool(Node*)> test);

// The qualified name of one of the extension's functions. For a guarded body.
List* own_function_name(const char* name);

} // namespace strata::pg
