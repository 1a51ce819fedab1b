#include "define/rebinding.h"

#include "catalog/fingerprints.h"
#include "define/audits.h"
#include "define/belongings.h"
#include "define/widening.h"
#include "kinds/kind.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/create.h"
#include "pg/locks.h"
#include "pg/printed_sql.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/storage.h"
#include "query/stored_query.h"
#include "shape/edits.h"

extern "C" {
#include <commands/view.h>
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <parser/analyze.h>
#include <tcop/tcopprot.h>
#include <utils/ruleutils.h>
}

namespace strata {
namespace {

// As the view's owner, like all that may run the code of a type that the view names.
void as_owner_of_view(Oid view, pg::Body body) {
    pg::as_role(pg::owner_of(view), pg::settings_for_printed_sql(), body);
}

Query* parse_printed(const UnboundView& unbound) {
    Query* query = nullptr;
    as_owner_of_view(unbound.view, [&] {
        query = pg::call([&] {
            const char* text = unbound.text.c_str();
            return parse_analyze_fixedparams(linitial_node(RawStmt, pg_parse_query(text)), text,
                                             nullptr, 0, nullptr);
        });
    });
    return query;
}

Query* parse_as_typed(catalog::Definition definition) {
    Query* query = nullptr;
    as_owner(definition, [&] { query = Kind::of(definition).parse(definition, {}); });
    return query;
}

// A rename, or a new column under SELECT *, makes the text mean something else.
bool still_means(const catalog::Definition& definition, const UnboundView& unbound) {
    const auto print = [](Query* query) {
        return std::string(pg::call([&] { return pg_get_querydef(query, false); }));
    };
    bool is_same = false;
    pg::attempt(
        [&] { is_same = print(parse_as_typed(definition)) == print(parse_printed(unbound)); });
    return is_same;
}

void store_in(Oid view, Query* query) {
    as_owner_of_view(view, [&] {
        pg::call([&] {
            StoreViewQuery(view, shape::copy_of(query), true);
            CommandCounterIncrement();
        });
    });
}

// Guarded.
Query* select_nulls(TupleDesc columns) {
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->jointree = makeFromExpr(NIL, nullptr);
    for (int i = 0; i < columns->natts; ++i) {
        const auto* column = TupleDescAttr(columns, i);
        Const* null = makeNullConst(column->atttypid, column->atttypmod, column->attcollation);
        query->targetList =
            lappend(query->targetList, makeTargetEntry(&null->xpr, column->attnum,
                                                       pstrdup(NameStr(column->attname)), false));
    }
    return query;
}

TupleDesc columns_given_by(const Query* query) {
    return pg::call([&] { return ExecCleanTypeFromTL(query->targetList); });
}

void require_columns_of(Oid view, Query* query) {
    TupleDesc held = pg::columns_of(view);
    TupleDesc given = columns_given_by(query);
    for (int position = 1; position <= std::min(held->natts, given->natts); ++position) {
        if (pg::column_type_sql(held, position) != pg::column_type_sql(given, position)) {
            pg::raise({.code = ERRCODE_DATATYPE_MISMATCH,
                       .message =
                           fmt("its column \"{}\" would change from {} to {}",
                               pg::column_name(held, position), pg::column_type_sql(held, position),
                               pg::column_type_sql(given, position))});
        }
    }
}

// Guarded. Selects NULLs from the query, so that the view keeps its columns and still depends on
// what the query reads.
Query* select_nulls_from(Query* inner, TupleDesc columns) {
    Query* outer = shape::select_all_from(inner);
    outer->targetList = select_nulls(columns)->targetList;
    return outer;
}

// Guarded. The view keeps a column's old name when the table's is renamed. Returns null if the
// query already has the table's names.
Query* with_names_of_table(Query* query, TupleDesc in_view, TupleDesc in_table) {
    auto* renamed = static_cast<Query*>(copyObjectImpl(query));
    if (renamed->setOperations != nullptr) {
        renamed = shape::select_all_from(renamed); // or its first branch would give the names
    }
    bool differs = false;
    for (int n = 0; n < list_length(renamed->targetList); ++n) {
        auto* target = list_nth_node(TargetEntry, renamed->targetList, n);
        for (int i = 0; !target->resjunk && i < std::min(in_view->natts, in_table->natts); ++i) {
            if (strcmp(target->resname, NameStr(TupleDescAttr(in_view, i)->attname)) == 0) {
                const char* name = NameStr(TupleDescAttr(in_table, i)->attname);
                differs = differs || strcmp(target->resname, name) != 0;
                target->resname = pstrdup(name);
                break;
            }
        }
    }
    return differs ? renamed : nullptr;
}

// A stored query has calls in the place of $1 and $2.
std::string with_parameters(std::string text) {
    for (const auto& [function, parameter] :
         {std::pair{"range_start", "$1"}, {"range_end", "$2"}}) {
        const std::string call = fmt("strata.{}(NULL::", function);
        for (std::size_t at = text.find(call); at != std::string::npos; at = text.find(call, at)) {
            text.replace(at, text.find(')', at) + 1 - at, parameter);
        }
    }
    return text;
}

// The model's text is about to be given to reshape(), which must then read the same tables and
// carry the same columns, whatever has been renamed since the text was typed.
std::string text_for_reshape(const Model& model, const UnboundView& unbound, Query* query) {
    TupleDesc in_view = pg::columns_of(unbound.view);
    TupleDesc in_table = model.columns().row();
    Query* renamed = pg::call([&] { return with_names_of_table(query, in_view, in_table); });
    if (renamed == nullptr && unbound.is_as_typed) {
        return model.definition.query;
    }
    const char* text = nullptr;
    as_owner_of_view(unbound.view, [&] {
        text = pg::call([&] {
            return pg_get_querydef(
                renamed != nullptr ? renamed : static_cast<Query*>(copyObjectImpl(query)), false);
        });
    });
    return with_parameters(text);
}

// Its rows may differ from its query's now. The debt keeps its readers from being current.
void distrust_rows(Model& model) {
    if (model.definition.track || model.traits().mirrors_inputs ||
        std::ranges::any_of(model.inputs, &catalog::Input::tracked)) {
        model.ledger.note_change(core::kAllIntervals);
    }
    model.ledger.exact = {};
    model.save();
}

// Runs the body while no view depends on the relation.
void without_views_on(Oid relid, bool may_change_rows, pg::Body retype) {
    std::vector<UnboundView> views;
    std::ranges::transform(views_on(relid), std::back_inserter(views), unbind);
    retype();
    for (const UnboundView& view : views) {
        rebind(view, true);
        if (may_change_rows && view.model != InvalidOid) {
            Model reader = lock_to_change(view.model);
            distrust_rows(reader);
        }
    }
}

void widen_model(const UnboundView& unbound, Query* query, bool may_change_rows) {
    const Oid relid = unbound.model;
    TupleDesc given = columns_given_by(query);
    Model model = lock_to_change(relid);
    model.definition.query = text_for_reshape(model, unbound, query);
    catalog::save_definition(model.definition);
    without_views_on(relid, may_change_rows, [&] { widen_tables(model, given); });
    model = lock_to_change(relid);
    for (const catalog::Audit& audit : catalog::audits_of(relid)) {
        renew_audit(model, audit);
    }
    if (may_change_rows) {
        distrust_rows(model);
    }
}

bool is_live_view(Oid view) {
    return std::ranges::any_of(catalog::all_models(), [&](Oid model) {
        return std::ranges::count(catalog::live_views_of(model), view, &catalog::LiveView::view) !=
               0;
    });
}

// Stores the query. A model and its live views take on wider columns; any other view must keep its
// types.
void bind_to(const UnboundView& unbound, Query* query) {
    const Oid view = unbound.view;
    const std::optional<catalog::Definition> definition = catalog::find_definition(unbound.model);
    const bool is_query = definition && definition->stored_query == view;
    TupleDesc given = columns_given_by(query);
    if (!are_wider(given, pg::columns_of(view)) ||
        (is_query ? pg::is_distributed(unbound.model) : !is_live_view(view))) {
        require_columns_of(view, query);
        store_in(view, query);
        return;
    }
    const bool may_change_rows = !are_longer_varchars(given, pg::columns_of(view));
    without_views_on(view, may_change_rows, [&] {
        pg::retype_view(view, given);
        store_in(view, query);
    });
    if (is_query) {
        widen_model(unbound, query, may_change_rows);
    }
}

// `query` is null if it could not even be parsed.
void demand_reshape(const UnboundView& unbound, Query* query) {
    Model model = lock_to_change(unbound.model);
    const Oid view = unbound.view;
    if (query != nullptr) {
        model.definition.query = text_for_reshape(model, unbound, query);
        TupleDesc columns = pg::columns_of(view);
        store_in(view, pg::call([&] { return select_nulls_from(query, columns); }));
    } else {
        pg::drop_relation(view);
        model.definition.stored_query = std::nullopt;
    }
    catalog::save_definition(model.definition);

    model.ledger.needs_reshape = true;
    distrust_rows(model);

    pg::Report warning = need_of_reshape(model);
    warning.code = ERRCODE_WARNING;
    pg::warn(warning);
}

pg::Objects columns_named_by(Oid view) {
    pg::Objects columns;
    pg::stream(
        {.text =
             "SELECT refobjid, refobjsubid FROM pg_rewrite r JOIN pg_depend ON classid = r.tableoid "
             "AND objid = r.oid WHERE ev_class = $1 AND refobjsubid > 0",
         .args = {{OIDOID, view}}},
        [&](TupleTableSlot* row) {
            columns.insert({RelationRelationId, DatumGetObjectId(row->tts_values[0]),
                            DatumGetInt32(row->tts_values[1])});
            return true;
        });
    return columns;
}

bool is_dropped(const pg::Object& column) {
    return pg::relation_kind(column.id) != '\0' &&
           pg::column_type(column.id, column.column) == InvalidOid;
}

// A column that the query has only by way of * may go without CASCADE. The model then waits for a
// reshape even if its text still gives the same columns, since a name in the text could now mean a
// column of an outer query.
void follow_dropped_column(UnboundView unbound) {
    const catalog::Definition definition = *catalog::find_definition(unbound.model);
    const std::optional<catalog::Fingerprints> row = catalog::find_fingerprints(unbound.model);
    const bool is_query = definition.stored_query == unbound.view;
    Query* query = nullptr;
    if (!is_query || (row && row->renamed_query) ||
        pg::attempt([&] { query = parse_as_typed(definition); })) {
        pg::raise({.code = ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                   .message = fmt("cannot drop a column that {} of model \"{}\" reads",
                                  is_query ? "the query" : "an audit", pg::name_of(unbound.model)),
                   .hint = "Change that first. Or use CASCADE, and define it again afterwards."});
    }
    unbound.is_as_typed = true;
    demand_reshape(unbound, query);
}

void lose_audit(const UnboundView& unbound, const pg::Report& error) {
    const std::vector<catalog::Audit> audits = catalog::audits_of(unbound.model);
    const auto audit = std::ranges::find(audits, unbound.view, &catalog::Audit::stored_query);
    pg::drop_relation(unbound.view);
    catalog::forget_relations({unbound.view});
    pg::warn(
        {.code = ERRCODE_WARNING,
         .message = fmt("audit \"{}\" of model \"{}\" has lost its query: {}", audit->name,
                        pg::name_of(unbound.model), error.message),
         .hint =
             "Define it again with strata.add_audit(), or remove it with strata.drop_audit()."});
}

} // namespace

std::vector<Oid> views_on(Oid relid, std::optional<int> column) {
    std::vector<Oid> views;
    pg::stream({.text = R"(
        SELECT DISTINCT r.ev_class FROM pg_class c JOIN pg_type t ON t.oid = c.reltype,
        LATERAL (VALUES (c.tableoid, c.oid), (t.tableoid, t.oid), (t.tableoid, t.typarray)) o(catalog, id)
        JOIN pg_depend d ON d.refclassid = o.catalog AND d.refobjid = o.id
        JOIN pg_rewrite r ON d.classid = r.tableoid AND d.objid = r.oid
        WHERE c.oid = $1 AND r.rulename = '_RETURN' AND r.ev_class <> $1
          AND ($2 IS NULL OR d.refobjsubid = $2) ORDER BY 1)",
                .args = {{OIDOID, relid}, {INT4OID, Int32GetDatum(column.value_or(0)), !column}}},
               [&](TupleTableSlot* row) {
                   views.push_back(DatumGetObjectId(row->tts_values[0]));
                   return true;
               });
    return views;
}

Oid model_of_view(Oid view) {
    for (const catalog::Definition& definition : catalog::all_definitions()) {
        if (definition.stored_query == view ||
            std::ranges::count(catalog::audits_of(definition.model), view,
                               &catalog::Audit::stored_query) != 0) {
            return definition.model;
        }
    }
    return InvalidOid;
}

std::optional<std::string> text_after_rename(const Model& model) {
    UnboundView printed{*model.definition.stored_query, ""};
    as_owner_of_view(printed.view, [&] { printed.text = stored_text(printed.view); });
    if (still_means(model.definition, printed)) {
        return std::nullopt;
    }
    // Without its leading space and its semicolon.
    return with_parameters(printed.text.substr(1, printed.text.size() - 2));
}

std::string text_in_force(const Model& model) {
    if (!model.definition.stored_query || model.ledger.needs_reshape) {
        return model.definition.query;
    }
    UnboundView printed{*model.definition.stored_query, ""};
    as_owner_of_view(printed.view, [&] { printed.text = stored_text(printed.view); });
    printed.is_as_typed = still_means(model.definition, printed);
    return text_for_reshape(model, printed, parse_printed(printed));
}

UnboundView unbind(Oid view) {
    UnboundView unbound{view, "", model_of_view(view)};
    if (unbound.model != InvalidOid) {
        pg::lock(unbound.model, pg::ModelLock::work);
    }
    pg::lock_relation(view, AccessExclusiveLock);
    as_owner_of_view(view, [&] { unbound.text = stored_text(view); });
    if (const auto definition = catalog::find_definition(unbound.model);
        definition && definition->stored_query == view) {
        unbound.is_as_typed = still_means(*definition, unbound);
    }
    unbound.columns = columns_named_by(view);
    TupleDesc columns = pg::columns_of(view);
    store_in(view, pg::call([&] { return select_nulls(columns); }));
    return unbound;
}

// The printed text spells out the casts that the old types needed. One to bigint, say, would round
// a column that has become numeric. So after a change of type, the typed text is the better one.
void rebind(const UnboundView& unbound, bool has_retyped) {
    if (pg::relation_kind(unbound.view) == '\0') {
        return; // an audit that was renewed meanwhile, when its model was widened
    }
    if (unbound.model != InvalidOid && std::ranges::any_of(unbound.columns, is_dropped)) {
        follow_dropped_column(unbound);
        return;
    }
    const std::optional<catalog::Definition> definition = catalog::find_definition(unbound.model);
    Query* query = nullptr;
    const std::optional<pg::Report> error = pg::attempt([&] {
        query = has_retyped && unbound.is_as_typed ? parse_as_typed(*definition)
                                                   : parse_printed(unbound);
        bind_to(unbound, query);
    });
    if (!error) {
        return;
    }
    raise_if_transient(*error);
    if (!definition) {
        refuse_to_carry(pg::describe_object({RelationRelationId, unbound.view}), error->message);
    }
    definition->stored_query == unbound.view ? demand_reshape(unbound, query)
                                             : lose_audit(unbound, *error);
}

} // namespace strata
