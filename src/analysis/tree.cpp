#include "analysis/tree.h"

#include "pg/compat.h"

extern "C" {
#include <access/transam.h>
}

namespace strata::analysis {
namespace {

// Version 15 leaves entries for the view itself in an expanded view, and those are not read.
bool is_scan(Node* node) {
    if (!IsA(node, RangeTblEntry) || castNode(RangeTblEntry, node)->rtekind != RTE_RELATION) {
        return false;
    }
    const char kind = castNode(RangeTblEntry, node)->relkind;
    return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
           kind == RELKIND_MATVIEW || kind == RELKIND_FOREIGN_TABLE;
}

// One element of the list, counting from 1, or the whole list for 0.
Node* select_from(List* list, AttrNumber position) {
    if (position == 0) {
        return as_node(list);
    }
    return position > 0 && position <= list_length(list)
               ? static_cast<Node*>(list_nth(list, position - 1))
               : nullptr;
}

} // namespace

bool is_own_function(Oid function, const char* name) {
    if (function < FirstNormalObjectId) {
        return false;
    }
    const auto is = [](const char* found, const char* wanted) {
        return found != nullptr && strcmp(found, wanted) == 0;
    };
    return is(get_func_name(function), name) &&
           is(get_namespace_name(get_func_namespace(function)), "strata");
}

Parameter parameter_of(Node* node) {
    if (!IsA(node, FuncExpr)) {
        return Parameter::none;
    }
    const Oid function = castNode(FuncExpr, node)->funcid;
    if (is_own_function(function, "range_start")) {
        return Parameter::start;
    }
    return is_own_function(function, "range_end") ? Parameter::end : Parameter::none;
}

std::vector<Node*> find_parameters(Node* root) {
    return find_nodes(root, Depth::all_queries,
                      [](Node* node) { return parameter_of(node) != Parameter::none; });
}

bool has_parameters(Query* query) {
    return !find_parameters(as_node(query)).empty();
}

std::vector<RangeTblEntry*> find_scans(Query* query) {
    std::vector<RangeTblEntry*> scans;
    for (Node* node :
         find_nodes(as_node(query), Depth::all_queries, [](Node* node) { return is_scan(node); })) {
        scans.push_back(castNode(RangeTblEntry, node));
    }
    return scans;
}

RangeTblEntry* entry_at(const Query* query, int index) {
    return list_nth_node(RangeTblEntry, query->rtable, index - 1);
}

Node* alias_of(const RangeTblEntry* entry, AttrNumber column) {
    return select_from(pg::compat::aliased_expressions(entry), column);
}

Node* output_at(const Query* query, AttrNumber column) {
    auto* target = castNode(TargetEntry, select_from(query->targetList, column));
    return target == nullptr || target->resjunk ? nullptr : as_node(target->expr);
}

std::vector<Placed> outputs_of(Query* query, AttrNumber column) {
    std::vector<Placed> outputs;
    std::vector<Query*> arms{query};
    for (std::size_t n = 0; n < arms.size(); ++n) {
        Query* arm = arms[n];
        if (arm->setOperations != nullptr) {
            for (const RangeTblEntry* entry : elements<RangeTblEntry>(arm->rtable)) {
                if (entry->rtekind == RTE_SUBQUERY) {
                    arms.push_back(entry->subquery);
                }
            }
            continue;
        }
        for (const TargetEntry* target : elements<TargetEntry>(arm->targetList)) {
            if (!target->resjunk && (column == 0 || target->resno == column)) {
                outputs.push_back({arm, as_node(target->expr)});
            }
        }
    }
    return outputs;
}

Tree::Tree(Query* root) {
    std::vector<Query*> pending{root};
    while (!pending.empty()) {
        Query* parent = pending.back();
        pending.pop_back();
        const auto is_child = [&](Node* node) {
            return IsA(node, Query) && node != as_node(parent);
        };
        for (Node* child : find_nodes(as_node(parent), Depth::this_query, is_child)) {
            parents_[castNode(Query, child)] = parent;
            pending.push_back(castNode(Query, child));
        }
    }
}

Query* Tree::ancestor(Query* query, Index levels) const {
    for (; levels > 0; --levels) {
        query = parents_.at(query);
    }
    return query;
}

CommonTableExpr* Tree::cte_of(Query* scope, const RangeTblEntry* entry) const {
    if (entry->rtekind != RTE_CTE) {
        return nullptr;
    }
    for (auto* cte : elements<CommonTableExpr>(ancestor(scope, entry->ctelevelsup)->cteList)) {
        if (strcmp(cte->ctename, entry->ctename) == 0) {
            return cte;
        }
    }
    pg::raise({.code = ERRCODE_INTERNAL_ERROR,
               .message = fmt("could not find CTE \"{}\"", entry->ctename)});
}

Query* Tree::body_of(Query* scope, const RangeTblEntry* entry) const {
    if (const CommonTableExpr* cte = cte_of(scope, entry)) {
        return castNode(Query, cte->ctequery);
    }
    return entry->rtekind == RTE_SUBQUERY ? entry->subquery : nullptr;
}

std::vector<Placed> Tree::sources_of(Query* scope, const Var* var) const {
    scope = ancestor(scope, var->varlevelsup);
    const RangeTblEntry* entry = entry_at(scope, var->varno);
    if (Query* body = body_of(scope, entry)) {
        return outputs_of(body, var->varattno);
    }
    std::vector<Placed> sources;
    if (Node* alias = alias_of(entry, var->varattno)) {
        sources.push_back({scope, alias});
    } else if (entry->rtekind == RTE_FUNCTION) {
        sources.push_back({scope, as_node(entry->functions)});
    } else if (entry->rtekind == RTE_TABLEFUNC) {
        sources.push_back({scope, as_node(entry->tablefunc)});
    } else if (entry->rtekind == RTE_VALUES) {
        for (List* row : elements<List>(entry->values_lists)) {
            sources.push_back({scope, select_from(row, var->varattno)});
        }
    }
    return sources;
}

void Budget::spend() {
    if (--left_ < 0) {
        throw Exhausted{};
    }
    if (stack_is_too_deep()) {
        pg::call([] { check_stack_depth(); });
    }
    pg::check_for_interrupts();
}

} // namespace strata::analysis
