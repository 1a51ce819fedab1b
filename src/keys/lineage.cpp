#include "keys/lineage.h"

#include "keys/trees.h"
#include "pg/compat.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_agg.h>
}

namespace strata {
namespace {

using pg::as_node;
using pg::Depth;
using pg::elements;
using pg::find_nodes;

std::vector<Node*> conjuncts_of(Node* quals) {
    std::vector<Node*> conjuncts;
    for (std::vector<Node*> pending{quals}; !pending.empty();) {
        Node* node = pending.back();
        pending.pop_back();
        if (is_andclause(node)) {
            const std::vector<Node*> arguments = elements<Node>(castNode(BoolExpr, node)->args);
            pending.insert(pending.end(), arguments.rbegin(), arguments.rend());
        } else if (node != nullptr) {
            conjuncts.push_back(node);
        }
    }
    return conjuncts;
}

bool is_equality(Node* node) {
    if (!IsA(node, OpExpr) || list_length(castNode(OpExpr, node)->args) != 2) {
        return false;
    }
    return pg::call([&] {
        const OpExpr* op = castNode(OpExpr, node);
        const Oid type = exprType(static_cast<Node*>(linitial(op->args)));
        return op_strict(op->opno) &&
               (op_mergejoinable(op->opno, type) || op_hashjoinable(op->opno, type));
    });
}

// Those that are compared by their type's own equality.
std::vector<Node*> keys_of(const Query* query, const std::vector<SortGroupClause*>& clauses) {
    std::vector<Node*> keys;
    for (SortGroupClause* clause : clauses) {
        Node* key = pg::call([&] { return get_sortgroupclause_expr(clause, query->targetList); });
        if (clause->eqop == pg::call([&] { return default_equality(key); })) {
            keys.push_back(key);
        }
    }
    return keys;
}

Stage grouping_stage(const Query* query) {
    std::vector<SortGroupClause*> clauses = elements<SortGroupClause>(query->groupClause);
    if (query->groupingSets != NIL) {
        const std::vector<List*> sets = elements<List>(
            pg::call([&] { return expand_grouping_sets(query->groupingSets, false, -1); }));
        std::vector<Node*> omitted;
        std::erase_if(clauses, [&](SortGroupClause* key) {
            const bool is_in_all = std::ranges::all_of(sets, [&](const List* set) {
                return list_member_int(set, static_cast<int>(key->tleSortGroupRef));
            });
            if (!is_in_all) {
                omitted.push_back(
                    pg::call([&] { return get_sortgroupclause_expr(key, query->targetList); }));
            }
            return !is_in_all;
        });
        return {.keys = keys_of(query, clauses),
                .invents_rows = clauses.empty(),
                .omitted = omitted,
                .obstacle = "ROLLUP, CUBE or GROUPING SETS has a set without the key"};
    }
    if (clauses.empty()) {
        return {.invents_rows = true, .obstacle = "an aggregate has no GROUP BY"};
    }
    const std::vector<Node*> keys = keys_of(query, clauses);
    return {.keys = keys,
            .is_plain_grouping = keys.size() == clauses.size(),
            .obstacle = "the key is not grouped by"};
}

void add_window_stages(const Query* query, std::vector<Stage>& stages) {
    const std::vector<Node*> calls = find_nodes(as_node(query->targetList), Depth::this_query,
                                                [](Node* node) { return IsA(node, WindowFunc); });
    for (const WindowClause* window : elements<WindowClause>(query->windowClause)) {
        const auto call = std::ranges::find(
            calls, window->winref, [](Node* node) { return castNode(WindowFunc, node)->winref; });
        if (call != calls.end()) {
            const char* name =
                pg::call([&] { return get_func_name(castNode(WindowFunc, *call)->winfnoid); });
            stages.push_back(
                {.keys = keys_of(query, elements<SortGroupClause>(window->partitionClause)),
                 .obstacle = fmt("{}() is not partitioned{}", name,
                                 window->partitionClause == NIL ? "" : " by the key")});
        }
    }
}

bool compares_rows(const Query* query) {
    return !find_nodes(query->setOperations, Depth::this_query, [](Node* node) {
                return IsA(node, SetOperationStmt) &&
                       !is_union_all(castNode(SetOperationStmt, node));
            }).empty();
}

std::vector<Stage> stages_of(const Query* query) {
    std::vector<Stage> stages;
    if (query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
        query->havingQual != nullptr) {
        stages.push_back(grouping_stage(query));
    }
    add_window_stages(query, stages);
    if (query->distinctClause != NIL) {
        stages.push_back({.keys = keys_of(query, elements<SortGroupClause>(query->distinctClause)),
                          .obstacle = "DISTINCT ON lacks the key"});
    }
    if (compares_rows(query)) {
        Stage& stage = stages.emplace_back();
        for (const TargetEntry* target : elements<TargetEntry>(query->targetList)) {
            stage.keys.push_back(as_node(target->expr));
        }
    }
    if (query->limitCount != nullptr || query->limitOffset != nullptr) {
        stages.push_back({.obstacle = "LIMIT or OFFSET chooses among the rows of all keys"});
    }
    return stages;
}

// Guarded.
bool is_among(const std::vector<Node*>& keys, Node* expression) {
    return std::ranges::any_of(keys, [&](Node* key) { return equal(key, expression); });
}

// Guarded. Whether the expression can differ between two rows that meet at the stage.
bool varies_within(Node* node, void* stage) {
    if (node == nullptr) {
        return false;
    }
    if (is_among(static_cast<Stage*>(stage)->omitted, node)) {
        return true;
    }
    const bool is_column = IsA(node, Var) && castNode(Var, node)->varlevelsup == 0;
    if (is_among(static_cast<Stage*>(stage)->keys, node) ||
        (is_column && static_cast<Stage*>(stage)->is_plain_grouping)) {
        return !equal_means_same(node);
    }
    return is_column || IsA(node, Query) || pg::compat::walk_expression(node, varies_within, stage);
}

} // namespace

bool Part::is_below(const Part& other) const {
    const Part* part = this;
    while (part != nullptr && part != &other) {
        part = part->parent;
    }
    return part != nullptr;
}

bool Part::is_nullable_side() const {
    return parent != nullptr && parent->kind == Kind::outer_join &&
           (parent->is_full || parent->children.back() == this);
}

Lineage::Lineage(const Query* query)
    : query_(pg::call([&] { return with_ctes_inlined(query); })), tree_(query_) {
    add_query(query_, nullptr);
}

const Part* Lineage::part_of(const RangeTblEntry* entry) const {
    const auto found = by_entry_.find(entry);
    return found == by_entry_.end() ? nullptr : found->second;
}

Part& Lineage::add(Part::Kind kind, Part* parent, Query* query) {
    pg::call([] { check_stack_depth(); });
    Part& part =
        parts_.emplace_back(Part{kind, static_cast<int>(parts_.size()) + 1, parent, query});
    if (parent != nullptr) {
        parent->children.push_back(&part);
    }
    return part;
}

Part& Lineage::add_query(Query* query, Part* parent) {
    const bool is_select = query->setOperations == nullptr;
    Part& part = add(is_select ? Part::Kind::select : Part::Kind::set_operation, parent, query);
    part.stages = stages_of(query);
    if (!is_select) {
        for (RangeTblEntry* entry : elements<RangeTblEntry>(query->rtable)) {
            if (entry->rtekind == RTE_SUBQUERY) {
                add_query(entry->subquery, &part).entry = entry;
            }
        }
        return part;
    }
    Part& join = add(Part::Kind::join, &part, query);
    add_from_item(reinterpret_cast<Node**>(&query->jointree), join);

    // Above a grouping set, a subquery may see NULL for a column that the rows below do have.
    // Above an aggregate without GROUP BY, it is run even if no row satisfies the join's
    // equalities.
    if (query->groupingSets == NIL && std::ranges::none_of(part.stages, &Stage::invents_rows)) {
        add_sublinks(as_node(query->targetList), join, false);
        add_sublinks(query->havingQual, join, false);
    }
    return part;
}

void Lineage::add_from_item(Node** place, Part& join) {
    if (IsA(*place, FromExpr)) {
        FromExpr* from = castNode(FromExpr, *place);
        for (int n = 0; n < list_length(from->fromlist); ++n) {
            add_from_item(reinterpret_cast<Node**>(&lfirst(list_nth_cell(from->fromlist, n))),
                          join);
        }
        add_conditions(from->quals, join, &join);
    } else if (IsA(*place, JoinExpr) && castNode(JoinExpr, *place)->jointype == JOIN_INNER) {
        pg::call([] { check_stack_depth(); });
        add_from_item(&castNode(JoinExpr, *place)->larg, join);
        add_from_item(&castNode(JoinExpr, *place)->rarg, join);
        add_conditions(castNode(JoinExpr, *place)->quals, join, &join);
    } else if (IsA(*place, JoinExpr)) {
        add_outer_join(castNode(JoinExpr, *place), join);
    } else {
        RangeTblEntry* entry =
            analysis::entry_at(join.query, castNode(RangeTblRef, *place)->rtindex);
        const bool is_table = entry->rtekind == RTE_RELATION;
        Part& part =
            entry->rtekind == RTE_SUBQUERY
                ? add_query(entry->subquery, &join)
                : add(is_table ? Part::Kind::table : Part::Kind::opaque, &join, join.query);
        part.entry = entry;
        part.place = place;
        by_entry_[entry] = &part;
    }
}

// A subquery in the ON of a left join decides which nullable rows are partners, as a condition on
// that side would. In a full join it has no such side, and is left out of the tree.
void Lineage::add_outer_join(JoinExpr* expression, Part& join) {
    const bool is_right = expression->jointype == JOIN_RIGHT;
    Part& outer = add(Part::Kind::outer_join, &join, join.query);
    outer.is_full = expression->jointype == JOIN_FULL;
    Part& preserved = add(Part::Kind::join, &outer, join.query);
    Part& nullable = add(Part::Kind::join, &outer, join.query);
    add_from_item(is_right ? &expression->rarg : &expression->larg, preserved);
    add_from_item(is_right ? &expression->larg : &expression->rarg, nullable);
    add_conditions(expression->quals, outer, outer.is_full ? nullptr : &nullable);
}

void Lineage::add_conditions(Node* quals, Part& part, Part* host_of_sublinks) {
    for (Node* conjunct : conjuncts_of(quals)) {
        if (is_equality(conjunct)) {
            part.equalities.push_back(castNode(OpExpr, conjunct));
        }
        if (host_of_sublinks != nullptr) {
            add_sublinks(conjunct, *host_of_sublinks, true);
        }
    }
}

// The test of "x IN (...)" leads to rows only where NULL counts as false. Anywhere else, one NULL
// in the subquery changes the outcome for every x.
void Lineage::add_sublinks(Node* expression, Part& join, bool must_be_true) {
    for (Node* node :
         find_nodes(expression, Depth::this_query, [](Node* node) { return IsA(node, SubLink); })) {
        const SubLink* link = castNode(SubLink, node);
        Part& part = add(Part::Kind::sublink, &join, join.query);
        add_query(castNode(Query, link->subselect), &part);
        if (link->subLinkType == ANY_SUBLINK && must_be_true && node == expression) {
            add_conditions(link->testexpr, part, nullptr);
        } else {
            part.is_negated_in = link->subLinkType == ALL_SUBLINK ||
                                 (link->subLinkType == ANY_SUBLINK && is_notclause(expression));
        }
    }
}

Following how_it_follows(const Part& select, Node* output, std::string* obstacle) {
    Following result = Following::exactly;
    for (const Stage& stage : select.stages) {
        if (!pg::call([&] { return varies_within(output, const_cast<Stage*>(&stage)); })) {
            continue;
        }
        if (!pg::call([&] { return is_among(stage.keys, output); })) {
            if (obstacle != nullptr) {
                *obstacle = stage.obstacle;
            }
            return Following::not_at_all;
        }
        result = Following::up_to_equality;
    }
    return result;
}

} // namespace strata
