#include "define/adopt.h"

#include "define/adopted_rows.h"
#include "define/carried_rows.h"
#include "define/create.h"
#include "define/successor.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "model/options.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "query/stored_query.h"
#include "storage/parts.h"

extern "C" {
#include <access/transam.h>
#include <utils/ruleutils.h>
}

namespace strata {
namespace {

void require_adoptable(Oid relid) {
    const FormData_pg_class row = pg::class_row(relid);
    const auto refuse = [&](const char* what, const char* hint) {
        pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
                   .message = fmt("cannot adopt \"{}\": it is {}", pg::name_of(relid), what),
                   .hint = hint});
    };
    if (row.relkind == '\0') {
        not_a_model(relid);
    }
    pg::require_owner(relid);
    if (model_of_table(relid) != InvalidOid) {
        refuse("a model, or a part of one",
               "Change a model with strata.alter_model() or strata.reshape().");
    }
    if (row.relkind != RELKIND_MATVIEW && row.relkind != RELKIND_RELATION &&
        row.relkind != RELKIND_PARTITIONED_TABLE) {
        refuse("neither a materialized view nor a table",
               "To make a model of a query, use strata.materialize().");
    }
    if (row.relpersistence != RELPERSISTENCE_PERMANENT) {
        refuse(
            "temporary or unlogged",
            "A model must survive a crash. Use a permanent table, or ALTER TABLE ... SET LOGGED.");
    }
    if (relid < FirstNormalObjectId) {
        refuse("a system catalog", "Name a table of your own.");
    }
}

// Under the search path that it is going to be parsed with.
std::string query_of_view(const catalog::Definition& definition) {
    if (pg::relation_kind(definition.model) != RELKIND_MATVIEW) {
        refuse_value(fmt("table \"{}\" has no query of its own", pg::name_of(definition.model)),
                     "Give the query that computes its rows.");
    }
    std::string text;
    as_definer(definition, [&] {
        pg::with_settings(
            {{"DateStyle", "ISO"}, {"IntervalStyle", "postgres"}, {"extra_float_digits", "1"}},
            [&] { text = stored_text(definition.model); });
    });
    return text;
}

Request request_for(const Adoption& adoption) {
    if (adoption.time_column.has_value() != adoption.grain.has_value()) {
        refuse_value("time_column and grain go together",
                     "Give both for a time-range model, or neither for a full one.");
    }
    Request request{.definition = {.model = adoption.relation,
                                   .kind = (adoption.grain ? kTimeRange : kFull).name,
                                   .time_zone = pg::TimeZone::of_session().name(),
                                   .grain = adoption.grain,
                                   .track = true,
                                   .upkeep = "auto"},
                    .columns = {.time_column = adoption.time_column}};
    catalog::Definition& definition = request.definition;
    definition.query = adoption.query ? *adoption.query : query_of_view(definition);
    definition.time_zone = adoption.time_zone ? pg::TimeZone::typed(*adoption.time_zone).name()
                                              : default_zone(request);
    if (adoption.grain) {
        definition.start = pg::transaction_start(); // until the rows are known
    }
    return request;
}

// The rows may be all that is left of their sources, so no column may go and no value be rounded.
void require_columns_kept(Oid old, TupleDesc given) {
    TupleDesc held = pg::columns_of(old);
    for (int position = 1; position <= held->natts; ++position) {
        const auto* from = TupleDescAttr(held, position - 1);
        if (from->attisdropped) {
            continue;
        }
        const std::string name = pg::column_name(held, position);
        const int twin = pg::position_named(given, name);
        if (twin == 0) {
            pg::raise(
                {.code = ERRCODE_UNDEFINED_COLUMN,
                 .message = fmt("the query lacks column \"{}\" of \"{}\"", name, pg::name_of(old)),
                 .hint = "Select it under that name, or drop the column first."});
        }
        const auto* to = TupleDescAttr(given, twin - 1);
        if (!keeps_values(*from, *to)) {
            pg::raise(
                {.code = ERRCODE_DATATYPE_MISMATCH,
                 .message = fmt("column \"{}\" of \"{}\" has type {}, but the query gives {}", name,
                                pg::name_of(old), pg::column_type_sql(held, position),
                                pg::column_type_sql(given, twin)),
                 .hint = fmt("Cast it to {} in the query.", pg::column_type_sql(held, position))});
        }
        if (from->attcollation != to->attcollation && from->attcollation != InvalidOid) {
            const std::string collation =
                pg::call([&] { return generate_collation_name(from->attcollation); });
            pg::raise({.code = ERRCODE_COLLATION_MISMATCH,
                       .message = fmt(
                           "column \"{}\" of \"{}\" has collation {}, but the query gives another",
                           name, pg::name_of(old), collation),
                       .hint = fmt("Add COLLATE {} to it in the query.", collation)});
        }
    }
    for (int position = 1; position <= given->natts; ++position) {
        if (const std::string name = pg::column_name(given, position);
            pg::position_named(held, name) == 0) {
            pg::raise({.code = ERRCODE_UNDEFINED_COLUMN,
                       .message = fmt("column \"{}\" of the query is not a column of \"{}\"", name,
                                      pg::name_of(old)),
                       .hint = "Leave it out, and add it afterwards with strata.alter_model()."});
        }
    }
}

Oid replace_with_model(const Adoption& adoption) {
    const Oid old = adoption.relation;
    require_adoptable(old);
    lock_for_succession(old);
    pg::lock_relation(old, ExclusiveLock); // its writers wait, and its readers do not
    require_adoptable(old);

    const Request request = request_for(adoption);
    Successor successor(request.definition, request.columns);
    Model& model = successor.model();
    require_columns_kept(old, model.columns().row());
    as_owner(model.definition, [&] { pg::with_scratch([&] { adopt_rows(model, old); }); });
    successor.prepare();
    successor.take_over();

    if (const RangeSet& sealed = model.ledger.sealed; !sealed.empty()) {
        pg::notice(
            {.message = fmt("sealing {} of {}", counted(sealed.size(), "interval"),
                            model.describe(sealed.hull())),
             .detail =
                 "An input has lost rows that they were computed from, so they keep their rows and are never rebuilt."});
    }
    return model.id();
}

// Builds what the model lacks. The adopted intervals stay owed, since comparing them takes as long
// as computing all of history.
void build_missing(Oid relid) {
    RangeSet wanted = core::kAllIntervals;
    pg::with_snapshot(SnapshotMode::latest, [&] {
        const Model model = load_model(relid, SnapshotMode::latest);
        wanted -= model.time_axis ? model.ledger.changed : RangeSet();
    });
    refresh_now(relid, wanted);
}

} // namespace

void adopt(const Adoption& adoption, Commits commits) {
    Oid model = InvalidOid;
    define_and_fill(
        "adopt", commits, [&] { return model = replace_with_model(adoption); },
        [&] {
            if (commits == Commits::yes) {
                pg::with_snapshot(SnapshotMode::latest, [&] { index_key_quietly(model); });
                pg::commit();
            }
            build_missing(model);
            finish_moving_in(model);
        });
}

} // namespace strata
