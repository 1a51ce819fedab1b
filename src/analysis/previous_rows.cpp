#include "analysis/previous_rows.h"

#include "analysis/tree.h"

namespace strata::analysis {

bool is_previous_rows(Node* node) {
    return IsA(node, FuncExpr) &&
           is_own_function(castNode(FuncExpr, node)->funcid, "previous_rows");
}

std::size_t count_previous_rows(Query* query) {
    return find_nodes(as_node(query), Depth::all_queries,
                      [](Node* node) { return is_previous_rows(node); })
        .size();
}

std::vector<RangeTblEntry*> find_previous_rows(Query* query) {
    const auto is_plain_call = [](Node* node) {
        if (!IsA(node, RangeTblEntry)) {
            return false;
        }
        const RangeTblEntry* entry = castNode(RangeTblEntry, node);
        return entry->rtekind == RTE_FUNCTION && list_length(entry->functions) == 1 &&
               !entry->funcordinality &&
               is_previous_rows(linitial_node(RangeTblFunction, entry->functions)->funcexpr);
    };
    std::vector<RangeTblEntry*> entries;
    for (Node* node : find_nodes(as_node(query), Depth::all_queries, is_plain_call)) {
        entries.push_back(castNode(RangeTblEntry, node));
    }
    return entries;
}

} // namespace strata::analysis
