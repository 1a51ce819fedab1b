#include "query/parse.h"

#include "pg/columns.h"
#include "pg/compat.h"
#include "pg/lookalikes.h"
#include "pg/nodes.h"
#include "pg/time.h"
#include "shape/expressions.h"

extern "C" {
#include <catalog/heap.h>
#include <catalog/namespace.h>
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <parser/analyze.h>
#include <parser/parse_func.h>
#include <parser/parse_relation.h>
#include <tcop/tcopprot.h>
}

namespace strata {
namespace {

// Runs a guarded body so that an error's position points into the user's query, and not into the
// statement that passed it as an argument.
void with_query_position(const std::string& text, pg::Body body) {
    ErrorContextCallback callback{};
    callback.previous = error_context_stack;
    callback.arg = const_cast<char*>(text.c_str());
    callback.callback = [](void* query) {
        if (const int position = geterrposition(); position > 0) {
            errposition(0);
            internalerrposition(position);
            internalerrquery(static_cast<const char*>(query));
        }
    };
    const pg::Override<ErrorContextCallback*> pushed(error_context_stack, &callback);
    pg::call(body);
}

[[noreturn]] void refuse(const std::string& message, const std::string& hint) {
    pg::raise({.code = ERRCODE_INVALID_OBJECT_DEFINITION, .message = message, .hint = hint});
}

RawStmt* raw_select(const std::string& text) {
    List* statements = NIL;
    with_query_position(text, [&] {
        pg::refuse_lookalikes(text.c_str());
        statements = pg_parse_query(text.c_str());
    });
    if (statements == NIL) {
        refuse("the query is empty", "Give one SELECT.");
    }
    if (list_length(statements) > 1) {
        refuse(fmt("the query is {} statements", list_length(statements)),
               "Give one SELECT. Steps can be joined with WITH.");
    }
    auto* statement = static_cast<RawStmt*>(linitial(statements));
    if (!IsA(statement->stmt, SelectStmt)) {
        refuse("the query is not a SELECT",
               "Give a SELECT that yields the rows and modifies no data.");
    }
    return statement;
}

// Called by the parser, and so guarded.
Node* parameter_marker(ParseState* state, ParamRef* reference) {
    const Oid type = *static_cast<Oid*>(state->p_ref_hook_state);
    if (type == InvalidOid || reference->number < 1 || reference->number > 2) {
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
                errmsg("there is no parameter $%d", reference->number),
                errhint("Only a time-range model's query has parameters: $1 and $2, the start and "
                        "the end of the range."),
                parser_errposition(state, reference->location));
    }
    List* name = pg::own_function_name(reference->number == 1 ? "range_start" : "range_end");
    const Oid declared = ANYELEMENTOID;
    return reinterpret_cast<Node*>(makeFuncExpr(LookupFuncName(name, 1, &declared, false), type,
                                                lappend(NIL, makeNullConst(type, -1, InvalidOid)),
                                                InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

} // namespace

std::vector<const RangeVar*> relations_named_in(const std::string& text) {
    struct Found {
        std::vector<const RangeVar*> names;
        std::set<std::string> ctes;

        static bool visit(Node* node, void* context) {
            auto* found = static_cast<Found*>(context);
            if (node != nullptr && IsA(node, RangeVar)) {
                found->names.push_back(castNode(RangeVar, node));
            } else if (node != nullptr && IsA(node, CommonTableExpr)) {
                found->ctes.emplace(castNode(CommonTableExpr, node)->ctename);
            }
            return raw_expression_tree_walker(node, pg::compat::as_callback(visit), context);
        }
    } found;
    Node* select = raw_select(text)->stmt;
    pg::call([&] { Found::visit(select, &found); });
    std::erase_if(found.names, [&](const RangeVar* name) {
        return name->schemaname == nullptr && found.ctes.contains(name->relname) &&
               pg::call([&] { return RelnameGetRelid(name->relname); }) == InvalidOid;
    });
    return found.names;
}

std::string single_select(const std::string& text) {
    const RawStmt* statement = raw_select(text);
    return text.substr(statement->stmt_location,
                       statement->stmt_len == 0 ? std::string::npos : statement->stmt_len);
}

Query* parse_query(const std::string& text, std::optional<core::TimeType> parameters) {
    RawStmt* statement = raw_select(text);
    Oid type = parameters ? pg::type_oid(*parameters) : InvalidOid;
    const ParserSetupHook setup = [](ParseState* state, void* parameter_type) {
        state->p_paramref_hook = parameter_marker;
        state->p_ref_hook_state = parameter_type;
    };
    Query* query = nullptr;
    with_query_position(text, [&] {
        query = parse_analyze_withcb(statement, text.c_str(), setup, &type, nullptr);
    });

    if (query->commandType != CMD_SELECT) {
        refuse("the query has SELECT INTO", "Remove the INTO clause: the model is the table.");
    }
    if (query->hasModifyingCTE) {
        refuse("the query modifies data",
               "Remove the INSERT, UPDATE or DELETE. A query may be run any number of times.");
    }
    if (std::ranges::any_of(
            shape::nodes_tagged<Query>(T_Query, pg::as_node(query), pg::Depth::all_queries),
            [](const Query* level) { return level->rowMarks != NIL; })) {
        refuse("the query locks rows", "Remove FOR UPDATE and FOR SHARE.");
    }
    if (pg::call([&] { return isQueryUsingTempRelation(query); })) {
        refuse("the query reads a temporary table or view",
               "Other connections could not refresh the model. Use a permanent table.");
    }
    return query;
}

TupleDesc output_columns(Query* parsed) {
    TupleDesc columns = pg::call([&] { return ExecCleanTypeFromTL(parsed->targetList); });
    if (columns->natts == 0) {
        refuse("the query has no columns", "Select at least one column.");
    }
    std::map<std::string, int> uses;
    for (int position = 1; position <= columns->natts; ++position) {
        const std::string name = pg::column_name(columns, position);
        if (++uses[name] > 1) {
            pg::raise({.code = ERRCODE_DUPLICATE_COLUMN,
                       .message = fmt("the query has more than one column named \"{}\"", name),
                       .hint = "Give each column a name of its own with AS."});
        }
    }
    pg::call([&] { CheckAttributeNamesTypes(columns, RELKIND_RELATION, 0); });
    return columns;
}

} // namespace strata
