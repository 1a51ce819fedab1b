#include "shape/body_statement.h"

#include "shape/expressions.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <parser/parse_coerce.h>
}

namespace strata::shape {

Query* query_of_value(Node* value) {
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->jointree = makeFromExpr(NIL, nullptr);
    query->targetList =
        lappend(NIL, makeTargetEntry(reinterpret_cast<Expr*>(value), 1, nullptr, false));
    return query;
}

void convert_output(Query* query, AttrNumber column, Oid type) {
    Node* output = output_at(query, column);
    if (output == nullptr || type == VOIDOID || type_is_rowtype(type)) {
        return;
    }
    if (Node* converted = coerce_to_target_type(nullptr, output, exprType(output), type, -1,
                                                COERCION_PLPGSQL, COERCE_IMPLICIT_CAST, -1)) {
        list_nth_node(TargetEntry, query->targetList, column - 1)->expr =
            reinterpret_cast<Expr*>(converted);
    }
}

} // namespace strata::shape
