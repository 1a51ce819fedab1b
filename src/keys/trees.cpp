#include "keys/trees.h"

#include "pg/compat.h"

extern "C" {
#include <access/nbtree.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <rewrite/rewriteManip.h>
#include <utils/typcache.h>
}

namespace strata {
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
    int left;
};

void inline_reference(RangeTblEntry* entry, Inlining* inlining) {
    const auto* owner =
        list_nth_node(Query, inlining->enclosing, static_cast<int>(entry->ctelevelsup));
    for (int n = 0; n < list_length(owner->cteList); ++n) {
        auto* cte = list_nth_node(CommonTableExpr, owner->cteList, n);
        if (strcmp(cte->ctename, entry->ctename) != 0 || cte->cterecursive ||
            --inlining->left < 0) {
            continue;
        }
        entry->subquery = copy_of(castNode(Query, cte->ctequery));
        IncrementVarSublevelsUp(pg::as_node(entry->subquery), static_cast<int>(entry->ctelevelsup),
                                1);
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

} // namespace

Node* with_replacements(Node* expression, const std::map<Node*, Node*>& replacements) {
    return pg::call([&] {
        return replacing_mutator(expression, const_cast<std::map<Node*, Node*>*>(&replacements));
    });
}

Node* without_relabeling(Node* expression) {
    while (IsA(expression, RelabelType)) {
        expression = pg::as_node(castNode(RelabelType, expression)->arg);
    }
    return expression;
}

bool is_null_constant(Node* expression) {
    expression = without_relabeling(expression);
    return IsA(expression, Const) && castNode(Const, expression)->constisnull;
}

void add_output(Query* query, Node* expression) {
    const auto position = static_cast<AttrNumber>(list_length(query->targetList) + 1);
    query->targetList =
        lappend(query->targetList, makeTargetEntry(reinterpret_cast<Expr*>(expression), position,
                                                   psprintf("c%d", position), false));
}

Query* with_ctes_inlined(const Query* query) {
    Query* copy = copy_of(query);
    Inlining inlining{NIL, kMostInlinedCtes};
    inlining_walker(pg::as_node(copy), &inlining);
    return inlining.left < 0 ? copy_of(query) : copy;
}

// This is what lets a B-tree deduplicate. It passes character(n), whose padding may differ.
bool equal_means_same(Node* expression) {
    const Oid type = getBaseType(exprType(expression));
    const TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
    const Oid input = entry->btree_opintype;
    const Oid test = get_opfamily_proc(entry->btree_opf, input, input, BTEQUALIMAGE_PROC);
    const Oid collation = exprCollation(expression);
    if (test == InvalidOid || (type == BPCHAROID && exprTypmod(expression) < 0) ||
        (collation == InvalidOid && type_is_collatable(type))) {
        return false;
    }
    return DatumGetBool(OidFunctionCall1Coll(test, collation, ObjectIdGetDatum(input)));
}

Oid default_equality(Node* expression) {
    return lookup_type_cache(getBaseType(exprType(expression)), TYPECACHE_EQ_OPR)->eq_opr;
}

} // namespace strata
