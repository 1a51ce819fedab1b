// The compiler keeps each expression as a string, to be parsed when it is first reached. The parser
// then asks the running function for the types of its variables. So the reader poses as one, with
// copies of the variables, and gives a record the columns of the query that fills it.
//
// All of this file is a guarded body.
#include "shape/plpgsql.h"

#include "shape/expressions.h"

extern "C" {
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <parser/analyze.h>
#include <parser/parser.h>
#include <plpgsql.h>
}

namespace strata::shape {
namespace {

template <typename Function>
Function* from_plpgsql(const char* name) {
    return reinterpret_cast<Function*>(
        reinterpret_cast<void*>(load_external_function("$libdir/plpgsql", name, true, nullptr)));
}

template <typename T>
T* flat_copy(const void* original) {
    return static_cast<T*>(memcpy(palloc(sizeof(T)), original, sizeof(T)));
}

[[noreturn]] void refuse_body(const char* reason) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg_internal("%s", reason));
}

// Looking up a field changes both its record and itself.
PLpgSQL_datum* own_copy_of(PLpgSQL_datum* datum) {
    void* copy = datum;
    if (datum->dtype == PLPGSQL_DTYPE_VAR) {
        copy = flat_copy<PLpgSQL_var>(datum);
    } else if (datum->dtype == PLPGSQL_DTYPE_REC) {
        copy = flat_copy<PLpgSQL_rec>(datum);
    } else if (datum->dtype == PLPGSQL_DTYPE_RECFIELD) {
        copy = flat_copy<PLpgSQL_recfield>(datum);
    }
    return static_cast<PLpgSQL_datum*>(copy);
}

class PlpgsqlReader {
public:
    PlpgsqlReader(const PLpgSQL_function& compiled, BodyStatements& statements)
        : function_(compiled), statements_(statements) {
        function_.cur_estate = &state_;
        function_.fn_cxt = state_.datum_context = CurrentMemoryContext;
        state_.func = &function_;
        state_.ndatums = compiled.ndatums;
        state_.datums = static_cast<PLpgSQL_datum**>(palloc(compiled.ndatums * sizeof(void*)));
        std::transform(compiled.datums, compiled.datums + compiled.ndatums, state_.datums,
                       own_copy_of);
    }

    void read_block(const PLpgSQL_stmt_block* block) {
        for (int n = 0; n < block->n_initvars; ++n) {
            const int variable = block->initvarnos[n];
            if (Query* initial = read(datum<PLpgSQL_variable>(variable)->default_val)) {
                convert_output(initial, 1, type_of(variable));
            }
        }
        read_all(block->body);
        each<PLpgSQL_exception>(block->exceptions == nullptr ? NIL : block->exceptions->exc_list,
                                [&](auto* handler) { read_all(handler->action); });
    }

private:
    template <typename T>
    static void each(const List* list, const auto& visit) {
        for (int n = 0; n < list_length(list); ++n) {
            visit(static_cast<T*>(list_nth(list, n)));
        }
    }

    template <typename T>
    static const T* as(const PLpgSQL_stmt* statement) {
        return reinterpret_cast<const T*>(statement);
    }

    template <typename T>
    T* datum(int number) const {
        return reinterpret_cast<T*>(state_.datums[number]);
    }

    // RECORDOID for all but a scalar variable.
    Oid type_of(int number) const {
        const auto* variable = datum<PLpgSQL_var>(number);
        return variable->dtype == PLPGSQL_DTYPE_VAR ? variable->datatype->typoid : RECORDOID;
    }

    // Null for no expression.
    Query* read(const PLpgSQL_expr* expression) {
        if (expression == nullptr) {
            return nullptr;
        }
        auto* own = flat_copy<PLpgSQL_expr>(expression);
        own->func = &function_;
        own->paramnos = nullptr;
        const char* text = pstrdup(own->query);
        Query* query =
            parse_analyze_withcb(linitial_node(RawStmt, raw_parser(text, own->parseMode)), text,
                                 setup_parser_, own, nullptr);
        statements_.push_back({query, text});
        return query;
    }

    void read_into(const PLpgSQL_expr* expression, const PLpgSQL_variable* target) {
        Query* query = read(expression);
        if (target != nullptr && target->dtype == PLPGSQL_DTYPE_ROW) {
            const auto* row = datum<PLpgSQL_row>(target->dno);
            for (int n = 0; n < row->nfields; ++n) {
                convert_output(query, static_cast<AttrNumber>(n + 1), type_of(row->varnos[n]));
            }
        } else if (target != nullptr && target->dtype == PLPGSQL_DTYPE_REC) {
            fill(datum<PLpgSQL_rec>(target->dno), ExecCleanTypeFromTL(query->targetList));
        }
    }

    // If two queries gave it different columns, a name in it could mean either.
    static void fill(PLpgSQL_rec* record, TupleDesc columns) {
        if (record->rectypeid != RECORDOID) {
            return;
        }
        if (record->erh == nullptr) {
            record->erh = make_expanded_record_from_tupdesc(columns, CurrentMemoryContext);
        } else if (!equalTupleDescs(expanded_record_get_tupdesc(record->erh),
                                    expanded_record_get_tupdesc(make_expanded_record_from_tupdesc(
                                        columns, CurrentMemoryContext)))) {
            refuse_body("a record has several types");
        }
    }

    void read_result(const PLpgSQL_expr* expression, int variable) {
        if (expression == nullptr && variable >= 0 && type_of(variable) != RECORDOID) {
            statements_.push_back(
                {query_of_value(as_node(makeNullConst(type_of(variable), -1, InvalidOid)))});
        } else if (read(expression) == nullptr) {
            return;
        }
        convert_output(statements_.back().query, 1, function_.fn_rettype);
    }

    // The tested value goes into a variable that takes its type only then.
    void read_case(const PLpgSQL_stmt_case* choice) {
        if (const Query* tested = read(choice->t_expr)) {
            auto* variable = datum<PLpgSQL_var>(choice->t_varno);
            variable->datatype = flat_copy<PLpgSQL_type>(variable->datatype);
            variable->datatype->typoid = exprType(output_at(tested, 1));
            variable->datatype->collation = exprCollation(output_at(tested, 1));
        }
        each<PLpgSQL_case_when>(choice->case_when_list,
                                [&](auto* arm) { read_all(arm->stmts, {arm->expr}); });
        read_all(choice->else_stmts);
    }

    void read_all(const List* body, std::initializer_list<const PLpgSQL_expr*> first = {}) {
        for (const PLpgSQL_expr* expression : first) {
            read(expression);
        }
        each<PLpgSQL_stmt>(body, [&](auto* statement) { read_statement(statement); });
    }

    void read_statement(const PLpgSQL_stmt* any) {
        check_stack_depth();
        switch (any->cmd_type) {
        case PLPGSQL_STMT_BLOCK:
            return read_block(as<PLpgSQL_stmt_block>(any));
        case PLPGSQL_STMT_ASSIGN:
            return read_all(NIL, {as<PLpgSQL_stmt_assign>(any)->expr});
        case PLPGSQL_STMT_IF: {
            const auto* test = as<PLpgSQL_stmt_if>(any);
            read_all(test->then_body, {test->cond});
            each<PLpgSQL_if_elsif>(test->elsif_list,
                                   [&](auto* arm) { read_all(arm->stmts, {arm->cond}); });
            return read_all(test->else_body);
        }
        case PLPGSQL_STMT_CASE:
            return read_case(as<PLpgSQL_stmt_case>(any));
        case PLPGSQL_STMT_LOOP:
            return read_all(as<PLpgSQL_stmt_loop>(any)->body);
        case PLPGSQL_STMT_WHILE:
            return read_all(as<PLpgSQL_stmt_while>(any)->body, {as<PLpgSQL_stmt_while>(any)->cond});
        case PLPGSQL_STMT_FORI: {
            const auto* loop = as<PLpgSQL_stmt_fori>(any);
            return read_all(loop->body, {loop->lower, loop->upper, loop->step});
        }
        case PLPGSQL_STMT_FORS: {
            const auto* loop = as<PLpgSQL_stmt_fors>(any);
            read_into(loop->query, loop->var);
            return read_all(loop->body);
        }
        case PLPGSQL_STMT_FOREACH_A: {
            const auto* loop = as<PLpgSQL_stmt_foreach_a>(any);
            return read_all(loop->body, {loop->expr});
        }
        case PLPGSQL_STMT_EXIT:
            return read_all(NIL, {as<PLpgSQL_stmt_exit>(any)->cond});
        case PLPGSQL_STMT_RETURN:
            return read_result(as<PLpgSQL_stmt_return>(any)->expr,
                               as<PLpgSQL_stmt_return>(any)->retvarno);
        case PLPGSQL_STMT_RETURN_NEXT:
            return read_result(as<PLpgSQL_stmt_return_next>(any)->expr,
                               as<PLpgSQL_stmt_return_next>(any)->retvarno);
        case PLPGSQL_STMT_RETURN_QUERY:
            if (read(as<PLpgSQL_stmt_return_query>(any)->query) == nullptr) {
                break;
            }
            return;
        case PLPGSQL_STMT_RAISE: {
            const auto* raise = as<PLpgSQL_stmt_raise>(any);
            each<PLpgSQL_expr>(raise->params, [&](auto* value) { read(value); });
            return each<PLpgSQL_raise_option>(raise->options,
                                              [&](auto* option) { read(option->expr); });
        }
        case PLPGSQL_STMT_ASSERT:
            return read_all(
                NIL, {as<PLpgSQL_stmt_assert>(any)->cond, as<PLpgSQL_stmt_assert>(any)->message});
        case PLPGSQL_STMT_EXECSQL:
            return read_into(as<PLpgSQL_stmt_execsql>(any)->sqlstmt,
                             as<PLpgSQL_stmt_execsql>(any)->target);
        case PLPGSQL_STMT_PERFORM:
            read(as<PLpgSQL_stmt_perform>(any)->expr);
            statements_.back().is_discarded = true;
            return;
        case PLPGSQL_STMT_GETDIAG:
            return;
        default:
            break;
        }
        refuse_body("it has dynamic SQL, a cursor or a CALL");
    }

    PLpgSQL_function function_;
    PLpgSQL_execstate state_{};
    BodyStatements& statements_;
    ParserSetupHook setup_parser_ = from_plpgsql<void(ParseState*, void*)>("plpgsql_parser_setup");
};

} // namespace

void read_plpgsql_body(FuncExpr* call, BodyStatements& statements) {
    FmgrInfo function{};
    function.fn_oid = call->funcid;
    function.fn_expr = as_node(call);
    function.fn_mcxt = CurrentMemoryContext;
    LOCAL_FCINFO(info, 0);
    InitFunctionCallInfoData(*info, &function, 0, call->inputcollid, nullptr, nullptr);
    const PLpgSQL_function* compiled =
        from_plpgsql<decltype(plpgsql_compile)>("plpgsql_compile")(info, false);
    PlpgsqlReader(*compiled, statements).read_block(compiled->action);
}

} // namespace strata::shape
