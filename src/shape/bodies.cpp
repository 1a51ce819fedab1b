#include "shape/bodies.h"

#include "pg/session.h"
#include "pg/sql.h"
#include "shape/expressions.h"
#include "shape/plpgsql.h"

extern "C" {
#include <access/transam.h>
#include <catalog/dependency.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_language.h>
#include <catalog/pg_proc.h>
#include <commands/proclang.h>
#include <executor/functions.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/analyze.h>
#include <parser/parse_agg.h>
#include <parser/parse_coerce.h>
#include <rewrite/rewriteHandler.h>
#include <tcop/tcopprot.h>
#include <utils/fmgroids.h>
#include <utils/guc.h>
#include <utils/syscache.h>
}

namespace strata::shape {
namespace {

// These are guarded bodies too.

HeapTuple row_of_function(Oid function) {
    HeapTuple row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
    if (row == nullptr) {
        elog(ERROR, "cache lookup failed for function %u", function);
    }
    return row;
}

Form_pg_proc form_of(HeapTuple row) {
    return reinterpret_cast<Form_pg_proc>(GETSTRUCT(row));
}

// Null if the column is.
void* column_of_function(HeapTuple row, AttrNumber column) {
    bool is_null = false;
    const Datum value = SysCacheGetAttr(PROCOID, row, column, &is_null);
    return is_null ? nullptr : PG_DETOAST_DATUM(value);
}

Node* tree_of_function(HeapTuple row, AttrNumber column) {
    const auto* stored = static_cast<text*>(column_of_function(row, column));
    return stored == nullptr ? nullptr : static_cast<Node*>(stringToNode(text_to_cstring(stored)));
}

List* types_of(List* values) {
    List* types = NIL;
    for (int n = 0; n < list_length(values); ++n) {
        types = lappend_oid(types, exprType(as_node(list_nth(values, n))));
    }
    return types;
}

// The functions of an aggregate take its state, and then its inputs or another state.
List* types_for_aggregate(Oid aggregate, List* inputs, Oid function) {
    HeapTuple row = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(aggregate));
    if (row == nullptr) {
        return inputs; // a plain window function
    }
    const auto* form = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
    Oid types[FUNC_MAX_ARGS];
    for (int n = 0; n < list_length(inputs); ++n) {
        types[n] = list_nth_oid(inputs, n);
    }
    const bool is_moving = function != form->aggtransfn && function != form->aggfinalfn &&
                           function != form->aggcombinefn;
    const Oid state =
        resolve_aggregate_transtype(aggregate, is_moving ? form->aggmtranstype : form->aggtranstype,
                                    types, list_length(inputs));
    return lcons_oid(state, function == form->aggcombinefn && function != form->aggtransfn
                                ? lappend_oid(NIL, state)
                                : list_copy(inputs));
}

// Empty if the node does not tell them.
List* argument_types(Node* node, Oid function) {
    switch (nodeTag(node)) {
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
        return types_of(reinterpret_cast<OpExpr*>(node)->args);
    case T_Aggref:
        return types_for_aggregate(castNode(Aggref, node)->aggfnoid,
                                   castNode(Aggref, node)->aggargtypes, function);
    case T_WindowFunc:
        return types_for_aggregate(castNode(WindowFunc, node)->winfnoid,
                                   types_of(castNode(WindowFunc, node)->args), function);
    default:
        return NIL;
    }
}

FuncExpr* make_typed_call(Node* node, HeapTuple row) {
    Form_pg_proc form = form_of(row);
    const List* known = argument_types(node, form->oid);
    Oid actual[FUNC_MAX_ARGS];
    Oid declared[FUNC_MAX_ARGS];
    List* arguments = NIL;
    for (int n = 0; n < form->pronargs; ++n) {
        declared[n] = form->proargtypes.values[n];
        actual[n] = IsPolymorphicType(declared[n]) && n < list_length(known)
                        ? list_nth_oid(known, n)
                        : declared[n];
        arguments = lappend(arguments, makeNullConst(actual[n], -1, InvalidOid));
    }
    const Oid result =
        enforce_generic_type_consistency(actual, declared, form->pronargs, form->prorettype, false);
    return makeFuncExpr(form->oid, result, arguments, InvalidOid, exprInputCollation(node),
                        COERCE_EXPLICIT_CALL);
}

// The defaults that a call by name leaves to the function.
void read_defaults(Node* node, HeapTuple row, BodyStatements& statements) {
    if (!IsA(node, FuncExpr) ||
        list_length(castNode(FuncExpr, node)->args) >= form_of(row)->pronargs) {
        return;
    }
    List* defaults = castNode(List, tree_of_function(row, Anum_pg_proc_proargdefaults));
    for (int n = 0; n < list_length(defaults); ++n) {
        statements.push_back({query_of_value(as_node(list_nth(defaults, n)))});
    }
}

void read_sql_body(FuncExpr* call, BodyStatements& statements) {
    HeapTuple row = row_of_function(call->funcid);
    const char* source = nullptr;
    List* queries = NIL;
    if (Node* stored = tree_of_function(row, Anum_pg_proc_prosqlbody)) {
        queries =
            IsA(stored, List) ? linitial_node(List, castNode(List, stored)) : lappend(NIL, stored);
        for (int n = 0; n < list_length(queries); ++n) {
            AcquireRewriteLocks(list_nth_node(Query, queries, n), true, false);
        }
    } else {
        source = text_to_cstring(static_cast<text*>(column_of_function(row, Anum_pg_proc_prosrc)));
        const ParserSetupHook setup = [](ParseState* parser, void* parameters) {
            sql_fn_parser_setup(parser, static_cast<SQLFunctionParseInfoPtr>(parameters));
        };
        void* parameters = prepare_sql_fn_parse_info(row, as_node(call), call->inputcollid);
        const List* parsed = pg_parse_query(source);
        for (int n = 0; n < list_length(parsed); ++n) {
            queries = lappend(queries, parse_analyze_withcb(list_nth_node(RawStmt, parsed, n),
                                                            source, setup, parameters, nullptr));
        }
    }
    for (int n = 0; n < list_length(queries); ++n) {
        statements.push_back(
            {list_nth_node(Query, queries, n), source, n + 1 < list_length(queries)});
    }
}

void apply_settings_of(HeapTuple row) {
    if (void* settings = column_of_function(row, Anum_pg_proc_proconfig)) {
        ProcessGUCArray(static_cast<ArrayType*>(settings), superuser() ? PGC_SUSET : PGC_USERSET,
                        PGC_S_SESSION, GUC_ACTION_SAVE);
    }
}

// No longer guarded.

bool only_reads(Query* query) {
    return find_nodes(as_node(query), Depth::all_queries,
                      [](Node* node) {
                          const auto* level = reinterpret_cast<Query*>(node);
                          return IsA(node, Query) &&
                                 (level->commandType != CMD_SELECT || level->hasForUpdate);
                      })
        .empty();
}

// Returns an error that is the body's fault. Any other may be gone at the next try, and is raised.
std::optional<pg::Report> try_reading(pg::Body read) {
    std::optional<pg::Report> error = pg::attempt(read);
    const int category = error ? ERRCODE_TO_CATEGORY(error->code) : 0;
    if (category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
        category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
        (error && error->code == ERRCODE_LOCK_NOT_AVAILABLE)) {
        pg::raise(*error);
    }
    return error;
}

} // namespace

bool has_body(Oid function) {
    return function >= FirstNormalObjectId && pg::call([&] {
               const Oid language = form_of(row_of_function(function))->prolang;
               return language == SQLlanguageId || language == get_language_oid("plpgsql", true);
           });
}

FuncExpr* call_by(Node* node, Oid function) {
    return pg::call([&] {
        HeapTuple row = row_of_function(function);
        if (!IsA(node, FuncExpr)) {
            return make_typed_call(node, row);
        }
        auto* call = static_cast<FuncExpr*>(copyObjectImpl(node));
        call->args = expand_function_arguments(call->args, false, call->funcresulttype, row);
        return call;
    });
}

Sight with_body(Node* node, Oid function, pg::FunctionRef<void(const BodyStatements&)> visit) {
    HeapTuple row = pg::call([&] { return row_of_function(function); });
    const Form_pg_proc form = form_of(row);
    bool is_seen = false;
    const auto read = [&] {
        FuncExpr* call = call_by(node, function);
        BodyStatements statements;
        pg::call([&] {
            apply_settings_of(row);
            read_defaults(node, row, statements);
            if (form->prolang != SQLlanguageId) {
                read_plpgsql_body(call, statements);
                return;
            }
            read_sql_body(call, statements);
            if (!statements.empty()) {
                convert_output(statements.back().query, 1, call->funcresulttype);
            }
        });
        if (std::ranges::all_of(statements, only_reads, &BodyStatement::query)) {
            for (BodyStatement& statement : statements) {
                statement.query = pg::rewrite(statement.query);
            }
            visit(statements);
            is_seen = true;
        }
    };
    const std::optional<pg::Report> error =
        try_reading([&] { pg::as_role(form->prosecdef ? form->proowner : GetUserId(), {}, read); });
    if (error &&
        (error->code == ERRCODE_UNDEFINED_FUNCTION || error->code == ERRCODE_UNDEFINED_TABLE ||
         error->code == ERRCODE_UNDEFINED_OBJECT)) {
        return Sight::lacking;
    }
    return is_seen ? Sight::seen : Sight::unseen;
}

std::optional<BodyStatement> only_statement_of(FuncExpr* call) {
    const bool is_plain = pg::call([&] {
        HeapTuple row = row_of_function(call->funcid);
        return form_of(row)->prolang == SQLlanguageId && !form_of(row)->prosecdef &&
               column_of_function(row, Anum_pg_proc_proconfig) == nullptr &&
               getExtensionOfObject(ProcedureRelationId, call->funcid) == InvalidOid &&
               DatumGetBool(OidFunctionCall2(F_HAS_FUNCTION_PRIVILEGE_OID_TEXT,
                                             ObjectIdGetDatum(call->funcid),
                                             CStringGetTextDatum("EXECUTE")));
    });
    std::optional<BodyStatement> only;
    if (is_plain) {
        try_reading([&] {
            BodyStatements statements;
            pg::call([&] { read_sql_body(call, statements); });
            if (statements.size() == 1 && only_reads(statements.front().query)) {
                only = {pg::rewrite(statements.front().query), statements.front().text};
            }
        });
    }
    return only;
}

} // namespace strata::shape
