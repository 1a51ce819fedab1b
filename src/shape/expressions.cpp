#include "shape/expressions.h"

#include "pg/compat.h"

extern "C" {
#include <access/nbtree.h>
#include <access/transam.h>
#include <utils/typcache.h>
}

namespace strata::shape {

RangeTblEntry* entry_at(const Query* query, int index) {
    return list_nth_node(RangeTblEntry, query->rtable, index - 1);
}

Node* alias_of(const RangeTblEntry* entry, AttrNumber column) {
    List* aliases = pg::compat::aliased_expressions(entry);
    if (column == 0) {
        return as_node(aliases);
    }
    return column > 0 && column <= list_length(aliases) ? as_node(list_nth(aliases, column - 1))
                                                        : nullptr;
}

Node* output_at(const Query* query, AttrNumber column) {
    if (column < 1 || column > list_length(query->targetList)) {
        return nullptr;
    }
    const TargetEntry* target = list_nth_node(TargetEntry, query->targetList, column - 1);
    return target->resjunk ? nullptr : as_node(target->expr);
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

Node* without_relabeling(Node* expression) {
    while (IsA(expression, RelabelType)) {
        expression = as_node(castNode(RelabelType, expression)->arg);
    }
    return expression;
}

bool is_null_constant(Node* expression) {
    expression = without_relabeling(expression);
    return IsA(expression, Const) && castNode(Const, expression)->constisnull;
}

Oid base_type_of(Node* expression) {
    return pg::call([&] { return getBaseType(exprType(expression)); });
}

const Const* fold(Node* expression) {
    const auto varies = [](Node* node) {
        return IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
               IsA(node, GroupingFunc) || parameter_of(node) != Parameter::none;
    };
    if (!IsA(expression, Const) && find_nodes(expression, Depth::this_query, varies).empty()) {
        expression = pg::call([&] { return eval_const_expressions(nullptr, expression); });
    }
    return IsA(expression, Const) ? castNode(Const, expression) : nullptr;
}

std::optional<std::string> constant_text(Node* expression) {
    const Const* value = fold(expression);
    if (value == nullptr || value->constisnull || value->consttype != TEXTOID) {
        return std::nullopt;
    }
    return pg::call([&] { return TextDatumGetCString(value->constvalue); });
}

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
    const Oid function = IsA(node, FuncExpr) ? castNode(FuncExpr, node)->funcid : InvalidOid;
    if (is_own_function(function, "range_start")) {
        return Parameter::start;
    }
    return is_own_function(function, "range_end") ? Parameter::end : Parameter::none;
}

bool is_previous_rows(Node* node) {
    return IsA(node, FuncExpr) &&
           is_own_function(castNode(FuncExpr, node)->funcid, "previous_rows");
}

Oid default_equality(Node* expression) {
    return lookup_type_cache(getBaseType(exprType(expression)), TYPECACHE_EQ_OPR)->eq_opr;
}

// This asks the function that tells a B-tree whether it may deduplicate. In some releases it
// answers wrongly for two types: equal values of character(n) may differ in their padding, and the
// interval '1 month' equals '30 days'.
bool equal_means_same(Node* expression) {
    const Oid type = getBaseType(exprType(expression));
    const TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
    const Oid input = entry->btree_opintype;
    const Oid test = get_opfamily_proc(entry->btree_opf, input, input, BTEQUALIMAGE_PROC);
    const Oid collation = exprCollation(expression);
    if (test == InvalidOid || type == INTERVALOID || type == BPCHAROID ||
        (collation == InvalidOid && type_is_collatable(type))) {
        return false;
    }
    return DatumGetBool(OidFunctionCall1Coll(test, collation, ObjectIdGetDatum(input)));
}

} // namespace strata::shape
