#include "query/stored_query.h"

#include "model/access.h"
#include "model/lost_inputs.h"
#include "model/pinned_settings.h"
#include "pg/create.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "query/parse.h"
#include "shape/inlining.h"
#include "storage/parts.h"

namespace strata {
namespace {

// A temporary type or function would go with this connection, and silently take the view along.
void refuse_temporary_objects(Oid view) {
    const std::optional<std::string> object = pg::select_value(
        {.text = "SELECT o.type FROM pg_rewrite r, pg_depend d, "
                 "pg_identify_object(d.refclassid, d.refobjid, 0) o WHERE r.ev_class = $1 "
                 "AND d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid "
                 "AND starts_with(o.schema, 'pg_temp')",
         .args = {{OIDOID, view}}});
    if (object) {
        pg::raise({.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                   .message = fmt("the query uses a temporary {}", *object),
                   .hint = "It would go with this connection. Create it in a permanent schema."});
    }
}

} // namespace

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

pg::Report need_of_reshape(const Model& model) {
    return {
        .code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        .message = fmt("model \"{}\" needs a reshape", model.name()),
        .detail =
            "What its query reads has changed shape. It keeps its rows, but cannot be refreshed.",
        .hint = fmt(
            "Run SELECT strata.reshape(model, query) FROM strata.models WHERE model = {}::regclass, or give strata.reshape() another query.",
            pg::regclass_literal(model.id()))};
}

void check_stored_query(const Model& model) {
    assume_owner(model);
    const Oid view = model.definition.stored_query.value_or(InvalidOid);
    const std::string remedy = fmt(
        "Define it again with strata.alter_model({}, query => ...), or with or_replace => true.",
        pg::regclass_literal(model.id()));
    if (model.ledger.needs_reshape) {
        pg::raise(need_of_reshape(model));
    }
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
    refuse_lost_inputs(model.definition, model.inputs);
    if (const std::optional<pg::Report> unset = find_unset_setting(model.id())) {
        pg::raise(*unset);
    }

    if (!model.columns().fits(pg::columns_of(view))) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("the columns of model \"{}\" are no longer those of its query",
                                  model.name()),
                   .hint = remedy});
    }
}

Query* load_written_query(Oid view) {
    return pg::prepare({.text = "SELECT * FROM " + pg::sql_name(view)});
}

Query* load_query(Oid view) {
    Query* written = load_written_query(view);
    Query* inlined = shape::with_functions_inlined(written);
    return inlined != nullptr ? inlined : written;
}

pg::Spool rows_of_query(const Model& model, Query* query, SnapshotMode snapshot) {
    const pg::Spool rows(model.columns().row());
    rows.fill([&](pg::RowSink sink) {
        pg::stream(query, {.text = model.definition.query, .snapshot = snapshot, .parallel = true},
                   sink);
    });
    return rows;
}

} // namespace strata
