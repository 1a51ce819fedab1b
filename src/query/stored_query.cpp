#include "query/stored_query.h"

#include "pg/compat.h"
#include "pg/create.h"
#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "storage/parts.h"

extern "C" {
#include <catalog/heap.h>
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
    with_query_position(text, [&] { statements = pg_parse_query(text.c_str()); });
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

bool locks_rows(Node* node, void* context) {
    if (node == nullptr) {
        return false;
    }
    if (IsA(node, Query)) {
        auto* query = reinterpret_cast<Query*>(node);
        return query->rowMarks != NIL || pg::compat::walk_query(query, locks_rows, context, 0);
    }
    return pg::compat::walk_expression(node, locks_rows, context);
}

// A temporary type or function would go with this connection, and silently take the view along.
void refuse_temporary_objects(Oid view) {
    const std::optional<std::string> object = pg::select_value(
        {.text = "SELECT o.type FROM pg_rewrite r, pg_depend d, "
                 "pg_identify_object(d.refclassid, d.refobjid, 0) o WHERE r.ev_class = $1 "
                 "AND d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid "
                 "AND starts_with(o.schema, 'pg_temp')",
         .args = {{OIDOID, view}}});
    if (object) {
        refuse(fmt("the query uses a temporary {}", *object),
               "It would go with this connection. Create it in a permanent schema.");
    }
}

} // namespace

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
    if (pg::call([&] { return locks_rows(reinterpret_cast<Node*>(query), nullptr); })) {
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

Oid store_query(Oid model, const std::string& purpose, Query* parsed) {
    TupleDesc columns = output_columns(parsed);
    const std::string name = pg::unused_name(model, "strata_" + purpose);
    const Oid view = pg::create_view_beside(model, name, columns, parsed);
    refuse_temporary_objects(view);
    revoke_grants(view);
    return view;
}

std::string stored_text(Oid view) {
    return pg::select_value(
               {.text = "SELECT pg_catalog.pg_get_viewdef($1)", .args = {{OIDOID, view}}})
        .value_or("");
}

void check_stored_query(const Model& model) {
    const Oid view = model.definition.stored_query.value_or(InvalidOid);
    const std::string remedy = fmt(
        "Define it again with strata.alter_model({}, query => ...), or with or_replace => true.",
        pg::regclass_literal(model.id()));
    if (view != InvalidOid) {
        pg::lock_relation(view, AccessShareLock);
    }
    if (pg::relation_kind(view) != RELKIND_VIEW) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("the query of model \"{}\" has been dropped", model.name()),
                   .detail = "Something that it read was dropped with CASCADE. The model keeps its "
                             "rows and its progress.",
                   .hint = remedy});
    }
    require_same_owner(model.id(), view);

    TupleDesc given = pg::columns_of(view);
    TupleDesc held = pg::columns_of(model.id());
    bool fits = given->natts == held->natts;
    for (int i = 0; fits && i < held->natts; ++i) {
        fits = TupleDescAttr(given, i)->atttypid == TupleDescAttr(held, i)->atttypid;
    }
    if (!fits) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("the columns of model \"{}\" are no longer those of its query",
                                  model.name()),
                   .hint = remedy});
    }
}

Query* load_query(Oid view) {
    return pg::prepare({.text = "SELECT * FROM " + pg::sql_name(view)});
}

RangeQuery::RangeQuery(const Model& model)
    : model_(model), tree_(load_query(*model.definition.stored_query)),
      batchable_(analysis::is_batchable(tree_, *model.time_axis)) {
}

Query* RangeQuery::bound(Range intervals) const {
    return analysis::bind_range(tree_, *model_.time_axis, intervals);
}

void RangeQuery::run(Range intervals, SnapshotMode snapshot, pg::RowSink sink) const {
    run(
        intervals, snapshot, [](Query*) {}, sink);
}

void RangeQuery::run(Range intervals, SnapshotMode snapshot, pg::FunctionRef<void(Query*)> adapt,
                     pg::RowSink sink) const {
    const TimeAxis& time_axis = *model_.time_axis;
    const int column = time_axis.column - 1;
    const std::int64_t step = batchable_ ? intervals.size() : 1;
    for (IntervalNo first = intervals.first; first < intervals.end; first += step) {
        const Range call{first, first + step};
        const core::TimeKey from = time_axis.grid.key(call.first, time_axis.type);
        const core::TimeKey to = time_axis.grid.key(call.end, time_axis.type);
        pg::with_scratch([&] {
            Query* query = bound(call);
            adapt(query);
            const pg::Statement how{
                .text = model_.definition.query, .snapshot = snapshot, .parallel = true};
            pg::stream(query, how, [&](TupleTableSlot* row) {
                const core::TimeKey time =
                    row->tts_isnull[column] ? core::kDistantFuture
                                            : pg::time_key(row->tts_values[column], time_axis.type);
                if (time < from || time >= to) {
                    refuse_row(row, call);
                }
                return sink(row);
            });
        });
    }
}

void RangeQuery::refuse_row(TupleTableSlot* row, Range intervals) const {
    const TimeAxis& time_axis = *model_.time_axis;
    const std::string name = pg::column_name(model_.id(), time_axis.column);
    const std::string value =
        row->tts_isnull[time_axis.column - 1]
            ? "NULL"
            : pg::value_text(row->tts_values[time_axis.column - 1], pg::type_oid(time_axis.type));
    pg::raise(
        {.code = ERRCODE_CHECK_VIOLATION,
         .message =
             fmt("the query of model \"{}\" returned a row outside the range it was called for",
                 model_.name()),
         .detail = fmt("Its \"{}\" is {}, and the range is {}.", name, value,
                       pg::describe(time_axis.grid.period(intervals), model_.zone())),
         .hint = fmt("Check that the query has a filter such as \"time >= $1 AND time < $2\", and "
                     "that it buckets by the model's grain ({}) in the model's time zone ({}).",
                     pg::describe(time_axis.grid.grain()), model_.definition.time_zone)});
}

} // namespace strata
