#include "shape/edits.h"

#include "pg/columns.h"
#include "pg/compat.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <parser/parse_relation.h>
}

namespace strata::shape {
namespace {

// CTEs that each read the one before twice would make the copy grow exponentially.
constexpr int kMostInlinedCtes = 200;

Node* replacing_mutator(Node* node, void* context) {
    const auto* replacements = static_cast<const std::map<Node*, Node*>*>(context);
    if (const auto found = replacements->find(node); found != replacements->end()) {
        return found->second;
    }
    return pg::compat::mutate_expression(node, replacing_mutator, context);
}

struct Inlining {
    List* enclosing; // the queries around the node, innermost first
    int uses_left;
};

void inline_reference(RangeTblEntry* entry, Inlining* inlining) {
    const auto* owner =
        list_nth_node(Query, inlining->enclosing, static_cast<int>(entry->ctelevelsup));
    for (int n = 0; n < list_length(owner->cteList); ++n) {
        auto* cte = list_nth_node(CommonTableExpr, owner->cteList, n);
        if (strcmp(cte->ctename, entry->ctename) != 0 || cte->cterecursive ||
            --inlining->uses_left < 0) {
            continue;
        }
        entry->subquery = copy_of(castNode(Query, cte->ctequery));
        IncrementVarSublevelsUp(as_node(entry->subquery), static_cast<int>(entry->ctelevelsup), 1);
        entry->rtekind = RTE_SUBQUERY;
        entry->ctename = nullptr;
        entry->ctelevelsup = 0;
        entry->coltypes = entry->coltypmods = entry->colcollations = NIL;
        return;
    }
}

// An entry is visited before its subquery, so the CTEs that an inlined one reads are inlined too.
bool inlining_walker(Node* node, void* context) {
    auto* inlining = static_cast<Inlining*>(context);
    if (node == nullptr) {
        return false;
    }
    if (IsA(node, RangeTblEntry)) {
        if (castNode(RangeTblEntry, node)->rtekind == RTE_CTE) {
            inline_reference(castNode(RangeTblEntry, node), inlining);
        }
        return false;
    }
    if (IsA(node, CommonTableExpr) && !castNode(CommonTableExpr, node)->cterecursive) {
        return false;
    }
    if (!IsA(node, Query)) {
        return pg::compat::walk_expression(node, inlining_walker, context);
    }
    Query* query = castNode(Query, node);
    inlining->enclosing = lcons(query, inlining->enclosing);
    pg::compat::walk_query(query, inlining_walker, context, QTW_EXAMINE_RTES_BEFORE);
    inlining->enclosing = list_delete_first(inlining->enclosing);
    for (int n = list_length(query->cteList) - 1; n >= 0; --n) {
        if (!list_nth_node(CommonTableExpr, query->cteList, n)->cterecursive) {
            query->cteList = list_delete_nth_cell(query->cteList, n);
        }
    }
    return false;
}

// Guarded. Adds a condition on range table entry `index`, if that is under `at`, to the WHERE or ON
// in which it restricts that table's rows alone. `quals` is that clause for whatever is at `at`,
// and null if there is none.
//
// So the tree stays one that SQL could have given, as extensions that deparse it need. Only a full
// join leaves no such clause: there the table gets a FROM of its own, which the planner accepts.
void add_condition(Node** at, Node** quals, int index, Node* condition) {
    check_stack_depth();
    if (IsA(*at, FromExpr)) {
        FromExpr* from = castNode(FromExpr, *at);
        ListCell* item = nullptr;
        foreach (item, from->fromlist) {
            add_condition(reinterpret_cast<Node**>(&lfirst(item)), &from->quals, index, condition);
        }
    } else if (IsA(*at, JoinExpr)) {
        JoinExpr* join = castNode(JoinExpr, *at);
        const auto clause = [&](JoinType padding_it) {
            return join->jointype == JOIN_FULL    ? nullptr
                   : join->jointype == padding_it ? &join->quals
                                                  : quals;
        };
        add_condition(&join->larg, clause(JOIN_RIGHT), index, condition);
        add_condition(&join->rarg, clause(JOIN_LEFT), index, condition);
    } else if (castNode(RangeTblRef, *at)->rtindex == index && quals != nullptr) {
        *quals = make_and_qual(*quals, condition);
    } else if (castNode(RangeTblRef, *at)->rtindex == index) {
        *at = as_node(makeFromExpr(lappend(NIL, *at), condition));
    }
}

} // namespace

// A walk meets the queries of a tree and those of its copy in the same order.
Edit::Edit(const Shape& original) : query_(pg::call([&] { return copy_of(original.query()); })) {
    const auto from = nodes_tagged<Query>(T_Query, as_node(original.query()), Depth::all_queries);
    const auto to = nodes_tagged<Query>(T_Query, as_node(query_), Depth::all_queries);
    for (std::size_t n = 0; n < from.size(); ++n) {
        copies_.emplace(from[n], to.at(n));
    }
}

void Edit::filter(const Rel& table, Node* condition) {
    Query* query = query_of(*table.level);
    Node* top = as_node(query->jointree);
    pg::call([&] {
        add_condition(&top, nullptr, table.index, copy_of(condition));
        query->hasSubLinks |= checkExprHasSubLink(condition);
    });
}

void Edit::replace(const Rel& table, const std::vector<AttrNumber>& columns, Query* rows) {
    TupleDesc all = pg::columns_of(table.entry->relid);
    RangeTblEntry* entry = entry_at(query_of(*table.level), table.index);
    pg::call([&] {
        for (int number = 1; number <= all->natts; ++number) {
            const auto* column = TupleDescAttr(all, number - 1);
            const auto position =
                static_cast<AttrNumber>(1 + (std::ranges::find(columns, number) - columns.begin()));
            const Oid type = column->attisdropped ? INT4OID : column->atttypid;
            add_output(rows,
                       position <= std::ssize(columns)
                           ? as_node(makeVar(1, position, type, column->atttypmod,
                                             column->attcollation, 0))
                           : as_node(makeNullConst(type, column->atttypmod, column->attcollation)));
        }
        pg::compat::replace_with_subquery(entry, rows);
    });
}

Query* with_ctes_inlined(const Shape& shape) {
    if (std::ranges::all_of(shape.levels(),
                            [](const Level& level) { return level.query->cteList == NIL; })) {
        return nullptr;
    }
    return pg::call([&] {
        Query* copy = copy_of(shape.query());
        Inlining inlining{NIL, kMostInlinedCtes};
        inlining_walker(as_node(copy), &inlining);
        return inlining.uses_left < 0 ? nullptr : copy;
    });
}

Node* with_replacements(Node* expression, const std::map<Node*, Node*>& replacements) {
    return pg::call([&] {
        return replacing_mutator(expression, const_cast<std::map<Node*, Node*>*>(&replacements));
    });
}

void add_output(Query* query, Node* expression) {
    const auto position = static_cast<AttrNumber>(list_length(query->targetList) + 1);
    query->targetList =
        lappend(query->targetList, makeTargetEntry(reinterpret_cast<Expr*>(expression), position,
                                                   psprintf("c%d", position), false));
}

Expr* make_case(const Node* condition, Expr* value) {
    CaseWhen* branch = makeNode(CaseWhen);
    branch->expr = static_cast<Expr*>(copyObjectImpl(condition));
    branch->result = value;
    branch->location = -1;

    CaseExpr* choice = makeNode(CaseExpr);
    choice->casetype = exprType(as_node(value));
    choice->casecollid = exprCollation(as_node(value));
    choice->args = lappend(NIL, branch);
    choice->defresult =
        &makeNullConst(choice->casetype, exprTypmod(as_node(value)), choice->casecollid)->xpr;
    choice->location = -1;
    return &choice->xpr;
}

Node* make_not_null_test(const Node* value) {
    NullTest* test = makeNode(NullTest);
    test->arg = static_cast<Expr*>(copyObjectImpl(value));
    test->nulltesttype = IS_NOT_NULL;
    test->location = -1;
    return as_node(test);
}

Query* select_all_from(Query* query) {
    Query* wrapper = makeNode(Query);
    wrapper->commandType = CMD_SELECT;
    wrapper->querySource = query->querySource;
    wrapper->canSetTag = query->canSetTag;
    wrapper->hasRowSecurity = query->hasRowSecurity;

    ParseState* parser = make_parsestate(nullptr);
    addRangeTableEntryForSubquery(parser, query, makeAlias("model", NIL), false, true);
    wrapper->rtable = parser->p_rtable;
    free_parsestate(parser);

    for (int n = 0; n < list_length(query->targetList); ++n) {
        TargetEntry* target = list_nth_node(TargetEntry, query->targetList, n);
        if (!target->resjunk) {
            Var* column = makeVarFromTargetEntry(1, target);
            wrapper->targetList =
                lappend(wrapper->targetList,
                        makeTargetEntry(&column->xpr, target->resno, target->resname, false));
        }
    }
    RangeTblRef* source = makeNode(RangeTblRef);
    source->rtindex = 1;
    wrapper->jointree = makeFromExpr(lappend(NIL, source), nullptr);
    return wrapper;
}

void add_fence(Query* query) {
    if (query->limitOffset == nullptr) {
        query->limitOffset = as_node(
            makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true));
    }
}

} // namespace strata::shape
