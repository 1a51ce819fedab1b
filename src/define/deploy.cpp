#include "define/deploy.h"

#include "define/alter.h"
#include "define/inputs.h"
#include "define/leftovers.h"
#include "define/reshape.h"
#include "define/successor.h"
#include "model/access.h"
#include "model/options.h"
#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/partitioning.h"
#include "pg/privileges.h"
#include "query/parse.h"

extern "C" {
#include <rewrite/rewriteHandler.h>
}

namespace strata {
namespace {

// For each column, the table and column that it is a plain copy of, or zeros.
std::vector<std::pair<Oid, AttrNumber>> copied_columns(const Query* query) {
    std::vector<std::pair<Oid, AttrNumber>> origins;
    for (const TargetEntry* target : pg::elements<TargetEntry>(query->targetList)) {
        if (!target->resjunk) {
            origins.emplace_back(target->resorigtbl, target->resorigcol);
        }
    }
    return origins;
}

// As a user would, so that the models which read the table follow.
void rename_column(Oid table, int position, const std::string& name) {
    const std::string old = pg::column_name(table, position);
    std::vector<Oid> relations{table};
    std::ranges::transform(catalog::live_views_of(table), std::back_inserter(relations),
                           &catalog::LiveView::view);
    for (const Oid relid : relations) {
        if (pg::position_named(pg::columns_of(relid), old) == position) {
            pg::execute_watched_ddl(fmt("ALTER TABLE {} RENAME {} TO {}", pg::sql_name(relid),
                                        pg::quoted(old), pg::quoted(name)));
        }
    }
}

// A column keeps its values, indexes and views if the new query has the same column of the same
// source under a new name. `view` holds the table's old query.
void follow_renames(Oid table, Oid view, Query* parsed) {
    if (pg::relation_kind(view) != RELKIND_VIEW) {
        return;
    }
    const Query* old = nullptr;
    pg::with_relation(view, AccessShareLock, [&](Relation relation) {
        old = static_cast<Query*>(copyObjectImpl(get_view_query(relation)));
    });
    const auto before = copied_columns(old);
    const auto after = copied_columns(parsed);
    TupleDesc given = output_columns(parsed);
    const int count = std::min<int>(std::ssize(before), pg::columns_of(table)->natts);
    for (int position = 1; position <= count; ++position) {
        const auto twin = std::ranges::find(after, before[position - 1]);
        if (twin == after.end() || twin->first == InvalidOid ||
            pg::position_named(given, pg::column_name(table, position)) != 0 ||
            pg::position_named(given, pg::column_name(view, position)) != 0) {
            continue;
        }
        const std::string name = pg::column_name(given, static_cast<int>(twin - after.begin()) + 1);
        if (pg::position_named(pg::columns_of(table), name) == 0) {
            rename_column(table, position, name);
        }
    }
}

// Whether the wanted cursor and key are the model's own columns, wherever the query puts them.
bool keeps_roles(const Model& model, const catalog::Definition& wanted, TupleDesc given) {
    const catalog::Definition& actual = model.definition;
    const auto is_same = [&](std::int64_t old_position, std::int64_t position) {
        return model.columns().name(static_cast<int>(old_position)) ==
               pg::column_name(given, static_cast<int>(position));
    };
    return (!actual.cursor_column || is_same(*actual.cursor_column, *wanted.cursor_column)) &&
           std::ranges::equal(actual.unique_key, wanted.unique_key, is_same);
}

void fit_model(Oid relid, const Request& request) {
    pg::require_owner(relid);
    const catalog::Definition actual = lock_with_upstream(relid).definition;
    catalog::Definition wanted = request.definition;
    if (wanted.kind != actual.kind) {
        return;
    }
    wanted.model = relid;
    wanted.time_zone = request.time_zone.value_or(actual.time_zone);
    require_finite("origin", wanted.origin);
    require_finite("start", wanted.start);
    Query* parsed = parse_definition(wanted, request.columns);
    follow_renames(relid, actual.stored_query.value_or(InvalidOid), parsed);

    const Model model = load_model(relid, SnapshotMode::latest);
    Shape shape{.query = wanted.query,
                .time_column = request.columns.time_column,
                .grain = wanted.grain,
                .time_zone = request.time_zone,
                .loss = Loss::none};
    if (model.time_axis) {
        const pg::TimeZone& zone = pg::TimeZone::named(wanted.time_zone);
        const Instant origin = core::Grid(*actual.grain, zone, wanted.origin).origin();
        if (origin != core::Grid(*actual.grain, zone, actual.origin).origin()) {
            shape.origin = origin;
        }
    }
    const bool fits = wanted.time_zone == actual.time_zone && wanted.grain == actual.grain &&
                      wanted.time_column == actual.time_column && !shape.origin &&
                      has_room_for(model, wanted.query, output_columns(parsed));
    if (!fits && keeps_roles(model, wanted, output_columns(parsed))) {
        reshape(relid, shape);
    }
}

// A schema is often dumped right after a migration, when its models still have their old columns.
void fit_leftover(Oid table, const Request& request) {
    pg::require_owner(table);
    pg::lock(table, pg::ModelLock::work);
    Model old{.definition = request.definition, .progress{}, .ledger{}, .inputs{}, .time_axis{}};
    catalog::Definition& wanted = old.definition;
    wanted.model = table;
    wanted.time_zone = request.time_zone ? *request.time_zone : default_zone(request);
    wanted.upkeep = "auto";
    Query* parsed = parse_definition(wanted, request.columns);
    follow_renames(table, leftover_query(table), parsed);
    if (has_room_for(old, "", output_columns(parsed)) &&
        (!wanted.time_column || pg::range_key(table) == std::vector{*wanted.time_column})) {
        return;
    }
    reclaim_leftover(wanted);
    Successor successor(wanted, request.columns);
    Model& model = successor.model();
    as_owner(model.definition, [&] { Kind::of(wanted).choose_defaults(model); });
    successor.prepare();
    successor.take_over();
    catalog::erase_model(table); // its live views
}

} // namespace

Oid deploy(Request request) {
    pg::require_writable(traits_of(request.definition).creator);
    if (request.time_zone) {
        request.time_zone = pg::TimeZone::typed(*request.time_zone).name();
    }
    const Oid existing =
        request.or_replace ? pg::place_new_relation(request.name).existing : InvalidOid;
    if (is_leftover_model(existing)) {
        fit_leftover(existing, request);
    } else if (existing != InvalidOid && catalog::is_model(existing)) {
        fit_model(existing, request);
    }
    return create_model(std::move(request));
}

} // namespace strata
