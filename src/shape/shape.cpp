#include "shape/shape.h"

extern "C" {
#include <nodes/nodeFuncs.h>
}

namespace strata::shape {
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

void add_if_equality(Node* conjunct, Rel& rel) {
    OpExpr* op = IsA(conjunct, OpExpr) ? castNode(OpExpr, conjunct) : nullptr;
    if (op != nullptr && list_length(op->args) == 2 && pg::call([&] {
            const Oid type = exprType(as_node(linitial(op->args)));
            return op_strict(op->opno) &&
                   (op_mergejoinable(op->opno, type) || op_hashjoinable(op->opno, type));
        })) {
        rel.equalities.push_back(op);
    }
}

bool are_alike(const SetOperationStmt* a, const SetOperationStmt* b) {
    return a->op == b->op && a->all == b->all && pg::call([&] {
               return equal(a->colTypes, b->colTypes) && equal(a->colTypmods, b->colTypmods) &&
                      equal(a->colCollations, b->colCollations);
           });
}

} // namespace

const Stage* Level::stage(Stage::Kind kind) const {
    const auto found = std::ranges::find(stages, kind, &Stage::kind);
    return found == stages.end() ? nullptr : &*found;
}

const std::vector<Stage>& Rel::stages() const {
    static constexpr std::vector<Stage> kNone;
    return level->rel == this ? level->stages : kNone;
}

bool Rel::is_nullable_side() const {
    return parent != nullptr && parent->kind == Kind::outer_join &&
           (parent->is_full || parent->children.back() == this);
}

bool Rel::is_run_for_each_row() const {
    return kind == Kind::sublink || (entry != nullptr && entry->lateral);
}

bool Rel::is_in_other_arm_than(const Rel& other) const {
    const Rel* common = this;
    while (!other.is_below(*common)) {
        common = common->parent;
    }
    return common->kind == Kind::set_operation;
}

const Rel& Rel::child_toward(const Rel& descendant) const {
    return **std::ranges::lower_bound(children, descendant.id, {}, &Rel::last);
}

Shape::Shape(Query* query) {
    add_level(query, nullptr, nullptr);
    for (std::size_t n = 0; n < levels_.size(); ++n) {
        complete(levels_[n]);
    }
    for (Level& level : levels_) {
        level.is_behind_barrier =
            (level.rel->entry != nullptr && level.rel->entry->security_barrier) ||
            (level.outer != nullptr && level.outer->is_behind_barrier);
        for (const RangeTblEntry* entry : elements<RangeTblEntry>(level.query->rtable)) {
            if (const Query* body = body_of(level.query, entry)) {
                by_query_.at(body)->readers.push_back(&level);
            }
        }
    }
    for (auto rel = rels_.rbegin(); rel != rels_.rend(); ++rel) {
        rel->last = rel->children.empty() ? rel->id : rel->children.back()->last;
    }
    for (Node* node : find_nodes(as_node(query), Depth::all_queries, [&](Node* node) {
             ++size_;
             return is_scan(node);
         })) {
        const RangeTblEntry* entry = castNode(RangeTblEntry, node);
        scans_.push_back(by_entry_.at(entry));
        by_table_[entry->relid].push_back(scans_.back());
    }
}

const Rel* Shape::rel_of(const RangeTblEntry* entry) const {
    const auto found = by_entry_.find(entry);
    return found == by_entry_.end() ? nullptr : found->second;
}

const std::vector<const Rel*>& Shape::scans_of(Oid table) const {
    static constexpr std::vector<const Rel*> kNone;
    const auto found = by_table_.find(table);
    return found == by_table_.end() ? kNone : found->second;
}

Query* Shape::ancestor(Query* query, Index levels) const {
    for (; levels > 0; --levels) {
        query = level_of(query).outer->query;
    }
    return query;
}

CommonTableExpr* Shape::cte_of(Query* scope, const RangeTblEntry* entry) const {
    if (entry->rtekind != RTE_CTE) {
        return nullptr;
    }
    const std::vector<CommonTableExpr*> ctes =
        elements<CommonTableExpr>(ancestor(scope, entry->ctelevelsup)->cteList);
    const auto found = std::ranges::find_if(ctes, [&](const CommonTableExpr* cte) {
        return strcmp(cte->ctename, entry->ctename) == 0;
    });
    pg::assume(found != ctes.end(), "the CTE is defined");
    return *found;
}

Query* Shape::body_of(Query* scope, const RangeTblEntry* entry) const {
    if (const CommonTableExpr* cte = cte_of(scope, entry)) {
        return castNode(Query, cte->ctequery);
    }
    return entry->rtekind == RTE_SUBQUERY ? entry->subquery : nullptr;
}

Query* Shape::plain_body_of(Query* scope, const RangeTblEntry* entry) const {
    const CommonTableExpr* cte = cte_of(scope, entry);
    return cte != nullptr && cte->cterecursive ? nullptr : body_of(scope, entry);
}

Placed Shape::resolved(Query* scope, Node* expression) const {
    while (IsA(expression, Var)) {
        const Var* var = castNode(Var, expression);
        scope = ancestor(scope, var->varlevelsup);
        Node* alias =
            var->varattno > 0 ? alias_of(entry_at(scope, var->varno), var->varattno) : nullptr;
        if (alias == nullptr) {
            break;
        }
        expression = alias;
    }
    return {scope, expression};
}

Rel& Shape::add(Rel::Kind kind, Rel* parent, const Level* level) {
    const int id = static_cast<int>(rels_.size()) + 1;
    Rel& rel = rels_.emplace_back(Rel{kind, id, id, parent, level});
    if (parent != nullptr) {
        parent->children.push_back(&rel);
    }
    return rel;
}

Rel& Shape::add_level(Query* query, const Level* outer, Rel* parent) {
    Level& level = levels_.emplace_back(Level{.query = query,
                                              .outer = outer,
                                              .stages = stages_of(query),
                                              .having = conjuncts_of(query->havingQual)});
    by_query_.emplace(query, &level);
    const bool is_select = query->setOperations == nullptr;
    Rel& top = add(is_select ? Rel::Kind::select : Rel::Kind::set_operation, parent, &level);
    level.rel = &top;
    if (!is_select) {
        add_arms(query->setOperations, {}, top);
        return top;
    }
    Rel& join = add(Rel::Kind::inner_join, &top, &level);
    add_from_item(as_node(query->jointree), join);

    // Above a grouping set, a subquery may see NULL for a column that the rows below do have.
    // Above an aggregate without GROUP BY, it is run even if the join gives no row. In neither
    // case does it serve the join's rows.
    if (const Stage* grouping = level.stage(Stage::Kind::grouping);
        grouping == nullptr || !(grouping->has_grouping_sets || grouping->invents_rows)) {
        add_sublinks(as_node(query->targetList), join, false);
        add_sublinks(query->havingQual, join, false);
    }
    return top;
}

void Shape::add_arms(Node* operand, std::vector<const SetOperationStmt*> above, Rel& top) {
    pg::call([] { check_stack_depth(); });
    if (IsA(operand, RangeTblRef)) {
        const int index = castNode(RangeTblRef, operand)->rtindex;
        Rel& arm = add_level(entry_at(top.query(), index)->subquery, top.level, &top);
        attach(arm, *top.level, index);
        arm.operations = std::move(above);
        return;
    }
    const SetOperationStmt* operation = castNode(SetOperationStmt, operand);
    if (above.empty() || !are_alike(above.back(), operation)) {
        above.push_back(operation);
    }
    add_arms(operation->larg, above, top);
    add_arms(operation->rarg, above, top);
}

void Shape::add_from_item(Node* item, Rel& join) {
    pg::call([] { check_stack_depth(); });
    if (IsA(item, FromExpr)) {
        for (Node* member : elements<Node>(castNode(FromExpr, item)->fromlist)) {
            add_from_item(member, join);
        }
        add_conditions(castNode(FromExpr, item)->quals, join, &join);
    } else if (IsA(item, JoinExpr) && castNode(JoinExpr, item)->jointype == JOIN_INNER) {
        add_from_item(castNode(JoinExpr, item)->larg, join);
        add_from_item(castNode(JoinExpr, item)->rarg, join);
        add_conditions(castNode(JoinExpr, item)->quals, join, &join);
    } else if (IsA(item, JoinExpr)) {
        add_outer_join(castNode(JoinExpr, item), join);
    } else {
        const int index = castNode(RangeTblRef, item)->rtindex;
        const RangeTblEntry* entry = entry_at(join.query(), index);
        const Rel::Kind kind = entry->rtekind == RTE_RELATION ? Rel::Kind::table : Rel::Kind::other;
        attach(entry->rtekind == RTE_SUBQUERY ? add_level(entry->subquery, join.level, &join)
                                              : add(kind, &join, join.level),
               *join.level, index);
    }
}

// A subquery in the ON of a left join decides which nullable rows are partners, as a condition on
// that side would. In a full join it has no such side.
void Shape::add_outer_join(JoinExpr* expression, Rel& join) {
    const bool is_right = expression->jointype == JOIN_RIGHT;
    Rel& outer = add(Rel::Kind::outer_join, &join, join.level);
    outer.is_full = expression->jointype == JOIN_FULL;
    add_from_item(is_right ? expression->rarg : expression->larg,
                  add(Rel::Kind::inner_join, &outer, join.level));
    Rel& nullable = add(Rel::Kind::inner_join, &outer, join.level);
    add_from_item(is_right ? expression->larg : expression->rarg, nullable);
    add_conditions(expression->quals, outer, outer.is_full ? nullptr : &nullable);
}

void Shape::add_conditions(Node* quals, Rel& join, Rel* host_of_sublinks) {
    for (Node* conjunct : conjuncts_of(quals)) {
        join.conditions.push_back(conjunct);
        add_if_equality(conjunct, join);
        if (host_of_sublinks != nullptr) {
            add_sublinks(conjunct, *host_of_sublinks, true);
        }
    }
}

// The test of "x IN (...)" leads to rows only where NULL counts as false. Anywhere else, one NULL
// in the subquery changes the outcome for every x.
void Shape::add_sublinks(Node* expression, Rel& join, bool must_be_true) {
    for (SubLink* link : nodes_tagged<SubLink>(T_SubLink, expression)) {
        Rel& rel = add(Rel::Kind::sublink, &join, join.level);
        add_level(castNode(Query, link->subselect), join.level, &rel);
        if (link->subLinkType == ANY_SUBLINK && must_be_true && as_node(link) == expression) {
            for (Node* conjunct : conjuncts_of(link->testexpr)) {
                add_if_equality(conjunct, rel);
            }
        } else {
            rel.is_negated_in = link->subLinkType == ALL_SUBLINK ||
                                (link->subLinkType == ANY_SUBLINK && is_notclause(expression));
        }
    }
}

void Shape::attach(Rel& rel, const Level& level, int index) {
    rel.index = index;
    rel.entry = entry_at(level.query, index);
    by_entry_.emplace(rel.entry, &rel);
}

// Starts a tree for each subquery of the level that is in none yet, and notes the levels that the
// level's references to outer columns make correlated.
void Shape::complete(const Level& level) {
    const auto reaches_beyond = [](Node* node) {
        return IsA(node, Query) || (IsA(node, Var) && castNode(Var, node)->varlevelsup > 0);
    };
    for (Node* node : find_nodes(as_node(level.query), Depth::this_query, reaches_beyond)) {
        if (IsA(node, Var)) {
            for (Index up = 0; up < castNode(Var, node)->varlevelsup; ++up) {
                by_query_.at(ancestor(level.query, up))->is_correlated = true;
            }
        } else if (!by_query_.contains(castNode(Query, node))) {
            add_level(castNode(Query, node), &level, nullptr);
        }
    }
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

} // namespace strata::shape
