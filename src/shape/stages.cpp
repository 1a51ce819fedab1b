#include "shape/stages.h"

#include "pg/compat.h"

extern "C" {
#include <parser/parse_agg.h>
}

namespace strata::shape {
namespace {

Node* expression_of(const Query* query, SortGroupClause* clause) {
    return pg::call([&] { return get_sortgroupclause_expr(clause, query->targetList); });
}

std::vector<Node*> keys_of(const Query* query, const std::vector<SortGroupClause*>& clauses) {
    std::vector<Node*> keys;
    for (SortGroupClause* clause : clauses) {
        Node* key = expression_of(query, clause);
        if (clause->eqop == pg::call([&] { return default_equality(key); })) {
            keys.push_back(key);
        }
    }
    return keys;
}

Stage grouping_stage(const Query* query) {
    Stage stage{.kind = Stage::Kind::grouping, .has_grouping_sets = query->groupingSets != NIL};
    const std::vector<List*> sets = elements<List>(
        pg::call([&] { return expand_grouping_sets(query->groupingSets, false, -1); }));
    std::vector<SortGroupClause*> common;
    for (SortGroupClause* clause : elements<SortGroupClause>(query->groupClause)) {
        if (std::ranges::all_of(sets, [&](const List* set) {
                return list_member_int(set, static_cast<int>(clause->tleSortGroupRef));
            })) {
            common.push_back(clause);
        } else {
            stage.omitted.push_back(expression_of(query, clause));
        }
    }
    stage.keys = keys_of(query, common);
    stage.invents_rows = common.empty();
    stage.is_plain_grouping =
        !stage.has_grouping_sets && !common.empty() && stage.keys.size() == common.size();
    return stage;
}

// A window that no function uses is no stage.
void add_window_stages(const Query* query, std::vector<Stage>& stages) {
    std::map<Index, std::vector<WindowFunc*>> calls;
    for (WindowFunc* call : nodes_tagged<WindowFunc>(T_WindowFunc, as_node(query->targetList))) {
        calls[call->winref].push_back(call);
    }
    for (const WindowClause* window : elements<WindowClause>(query->windowClause)) {
        if (calls.contains(window->winref)) {
            stages.push_back(
                {.kind = Stage::Kind::window,
                 .keys = keys_of(query, elements<SortGroupClause>(window->partitionClause)),
                 .window = window,
                 .calls = calls[window->winref]});
        }
    }
}

// Guarded.
bool is_among(const std::vector<Node*>& keys, Node* expression) {
    return std::ranges::any_of(keys, [&](Node* key) { return equal(key, expression); });
}

// Guarded. Whether the expression can differ between two rows that meet at the stage.
bool varies_within(Node* node, void* context) {
    const auto* stage = static_cast<const Stage*>(context);
    if (node == nullptr) {
        return false;
    }
    if (is_among(stage->omitted, node)) {
        return true;
    }
    const bool is_column = IsA(node, Var) && castNode(Var, node)->varlevelsup == 0;
    if (is_among(stage->keys, node) || (is_column && stage->is_plain_grouping)) {
        return !equal_means_same(node);
    }
    return is_column || IsA(node, Query) ||
           pg::compat::walk_expression(node, varies_within, context);
}

} // namespace

std::vector<Stage> stages_of(const Query* query) {
    std::vector<Stage> stages;
    if (query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
        query->havingQual != nullptr) {
        stages.push_back(grouping_stage(query));
    }
    if (query->hasWindowFuncs) {
        add_window_stages(query, stages);
    }
    if (query->distinctClause != NIL) {
        stages.push_back({Stage::Kind::distinct,
                          keys_of(query, elements<SortGroupClause>(query->distinctClause))});
    }
    if (!std::ranges::all_of(
            nodes_tagged<SetOperationStmt>(T_SetOperationStmt, query->setOperations),
            is_union_all)) {
        Stage& stage = stages.emplace_back(Stage{Stage::Kind::set_operation});
        for (const TargetEntry* target : elements<TargetEntry>(query->targetList)) {
            stage.keys.push_back(as_node(target->expr));
        }
    }
    if (query->limitCount != nullptr || query->limitOffset != nullptr) {
        stages.push_back({Stage::Kind::limit});
    }
    return stages;
}

bool is_union_all(const SetOperationStmt* operation) {
    return operation->op == SETOP_UNION && operation->all;
}

Following how_it_follows(const Stage& stage, Node* expression) {
    return pg::call([&] {
        if (!varies_within(expression, const_cast<Stage*>(&stage))) {
            return Following::exactly;
        }
        return is_among(stage.keys, expression) ? Following::up_to_equality : Following::not_at_all;
    });
}

Following how_it_follows(const std::vector<Stage>& stages, Node* expression) {
    Following worst = Following::exactly;
    for (const Stage& stage : stages) {
        worst = std::max(worst, how_it_follows(stage, expression));
    }
    return worst;
}

} // namespace strata::shape
