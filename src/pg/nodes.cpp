#include "pg/nodes.h"

#include "pg/compat.h"

namespace strata::pg {
namespace {

struct Search {
    Node* root;
    Depth depth;
    FunctionRef<bool(Node*)> test;
    List* found;
};

bool search_walker(Node* node, void* context) {
    auto* search = static_cast<Search*>(context);
    if (node == nullptr) {
        return false;
    }
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    if (search->test(node)) {
        search->found = lappend(search->found, node);
    }
    if (IsA(node, Query)) {
        return (node == search->root || search->depth == Depth::all_queries) &&
               compat::walk_query(castNode(Query, node), search_walker, context,
                                  QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
    }
    return !IsA(node, RangeTblEntry) && compat::walk_expression(node, search_walker, context);
}

} // namespace

std::vector<Node*> find_nodes(Node* root, Depth depth, FunctionRef<bool(Node*)> test) {
    Search search{root, depth, test, NIL};
    call([&] { search_walker(root, &search); });
    std::vector<Node*> found = elements<Node>(search.found);
    call([&] { list_free(search.found); });
    return found;
}

List* own_function_name(const char* name) {
    return lappend(lappend(NIL, makeString(pstrdup("strata"))), makeString(pstrdup(name)));
}

} // namespace strata::pg
