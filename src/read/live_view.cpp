#include "read/live_view.h"

#include "model/access.h"
#include "model/distribution.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "storage/parts.h"

extern "C" {
#include <utils/multirangetypes.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

void require_derived_rows(const Model& model) {
    if (model.traits().accumulates) {
        pg::raise(
            {.code = ERRCODE_WRONG_OBJECT_TYPE,
             .message = fmt("{} model \"{}\" cannot have a live view", model.definition.kind,
                            model.name()),
             .hint =
                 "A live view needs a time-range or a full model. An ordinary view of the query is always live."});
    }
}

// The planner takes rows in the order of an index only from an arm that has no WHERE of its own.
std::string live_select(const Model& model) {
    const std::string table = pg::sql_name(model.id());
    const std::string time = model.time_axis
                                 ? fmt("{}::{}", model.columns().quoted(model.time_axis->column),
                                       pg::type_name(pg::type_oid(model.time_axis->type)))
                                 : "NULL::pg_catalog.date";
    return fmt(
        R"(SELECT {} FROM (SELECT *, tableoid AS "strata table", ctid AS "strata address" FROM {} )"
        "UNION ALL SELECT *, NULL, NULL FROM strata.pending_rows(NULL::{})) AS live "
        R"(WHERE "strata address" IS NULL )"
        R"(OR NOT strata.is_superseded(NULL::{}, "strata table", "strata address", {}))",
        model.columns().list(), own_rows_of(model.id()), table, table, time);
}

} // namespace

Oid create_live_view(Oid relid, const std::string& name) {
    const Model model = lock_own_model(relid, "create_live_view");
    require_derived_rows(model);
    const pg::NewName place = pg::place_new_relation(name);
    for (const catalog::LiveView& row : catalog::live_views_of(relid)) {
        if (row.view == place.existing) {
            return row.view;
        }
    }
    if (place.existing != InvalidOid) {
        pg::raise({.code = ERRCODE_DUPLICATE_TABLE,
                   .message = fmt("relation \"{}\" already exists", place.name),
                   .hint = "Give the live view another name, or drop that relation first."});
    }
    pg::execute_ddl(fmt("CREATE VIEW {} WITH (security_invoker = true) AS {}",
                        pg::sql_name(place.schema, place.name), live_select(model)));
    const Oid view = pg::find_relation(place.schema, place.name);
    give_to_owner_of(view, relid);
    catalog::add_live_view(relid, view);
    refuse_local_features(model);
    return view;
}

void widen_live_views(const Model& model) {
    for (const catalog::LiveView& row : catalog::live_views_of(model.id())) {
        pg::execute_ddl(fmt("CREATE OR REPLACE VIEW {} ({}) WITH (security_invoker = true) AS {}",
                            pg::sql_name(row.view), pg::column_list(pg::columns_of(row.view)),
                            live_select(model)));
    }
}

const LivePatch& patch_for_times(const Reading& reading, Oid time_type) {
    const LivePatch& patch = LivePatch::of(reading);
    if (patch.time_axis() && time_type != pg::type_oid(patch.time_axis()->type)) {
        pg::raise({.code = ERRCODE_DATATYPE_MISMATCH,
                   .message = fmt("type {} does not fit the model's time column",
                                  pg::type_name(time_type)),
                   .hint = "Use strata.create_live_view()."});
    }
    return patch;
}

Datum stale_times(MemoryContext executor, Oid relid, Oid multirange_type) {
    TypeCacheEntry* range_type = pg::call(
        [&] { return lookup_type_cache(multirange_type, TYPECACHE_MULTIRANGE_INFO)->rngtype; });
    const LivePatch& patch =
        patch_for_times({executor, relid, Reading::kByIntervals}, range_type->rngelemtype->type_id);
    const TimeAxis& time_axis = patch.time_axis().value();

    std::vector<RangeType*> ranges;
    for (const Range range : patch.whole().ranges()) {
        RangeBound from{
            pg::time_datum(time_axis.grid.key(range.first, time_axis.type), time_axis.type), false,
            true, true};
        RangeBound to{pg::time_datum(time_axis.grid.key(range.end, time_axis.type), time_axis.type),
                      false, false, false};
        ranges.push_back(pg::call([&] { return pg::compat::make_range(range_type, &from, &to); }));
    }
    return pg::call([&] {
        return PointerGetDatum(make_multirange(multirange_type, range_type,
                                               static_cast<int>(ranges.size()), ranges.data()));
    });
}

} // namespace strata
