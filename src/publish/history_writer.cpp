#include "publish/history_writer.h"

#include "catalog/versions.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/relation.h"
#include "pg/storage.h"
#include "storage/parts.h"
#include "storage/write_guard.h"

extern "C" {
#include <commands/async.h>
#include <utils/json.h>
}

namespace strata {
namespace {

using catalog::Version;

constexpr std::size_t kVersionsAtOnce = 64;

Oid create_history_table(const Model& model) {
    const std::string name = pg::unused_name(model.id(), "strata_history");
    const Oid schema = pg::schema_of(model.id());
    pg::execute_ddl(fmt("CREATE TABLE {} (version bigint NOT NULL, diff bigint NOT NULL)",
                        pg::sql_name(schema, name)));
    const Oid table = pg::find_relation(schema, name);
    pg::execute_ddl(fmt("CREATE INDEX ON {} (version)", pg::sql_name(table)));
    add_write_guard(table, model.id());
    return table;
}

// InvalidOid if there is no such column.
Oid type_in_history(Oid table, const std::string& column) {
    return pg::call([&] { return get_atttype(table, get_attnum(table, column.c_str())); });
}

Instant cutoff(const Model& model) {
    return core::advance(pg::clock_now(), model.zone(), *model.definition.history, -1);
}

void notify_listeners(const Model& model) {
    const std::string name = pg::sql_name(model.id());
    pg::call([&] {
        StringInfoData payload;
        initStringInfo(&payload);
        appendStringInfoString(&payload, "{\"model\": ");
        escape_json(&payload, name.c_str());
        appendStringInfo(&payload, ", \"version\": " INT64_FORMAT "}", model.progress.version);
        Async_Notify("strata", payload.data);
    });
}

void delete_differences(const Model& model, std::int64_t through) {
    const Oid table = history_table(model);
    with_writes_to(table, [&] {
        pg::execute({.text = fmt("DELETE FROM {} WHERE version <= $1", pg::sql_name(table)),
                     .args = {{INT8OID, Int64GetDatum(through)}}});
    });
}

} // namespace

std::string history_columns(const Model& model) {
    std::vector<std::string> names;
    for (int position = 1, last = model.columns().count(); position <= last; ++position) {
        names.push_back(fmt("c{}", position));
    }
    return join(names, ", ");
}

Oid history_table(const Model& model) {
    const Oid table = model.definition.history_table.value_or(InvalidOid);
    if (!model.definition.history || pg::relation_kind(table) == '\0') {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("model \"{}\" keeps no history", model.name()),
                   .hint = fmt("Start one with strata.alter_model({}, history => '7 days').",
                               pg::regclass_literal(model.id()))});
    }
    require_same_owner(model.id(), table);
    return table;
}

bool history_has_columns_of(const Model& model) {
    const Oid table = history_table(model);
    bool fits =
        type_in_history(table, "version") == INT8OID && type_in_history(table, "diff") == INT8OID;
    for (int position = 1, last = model.columns().count(); fits && position <= last; ++position) {
        fits = type_in_history(table, fmt("c{}", position)) == model.columns().type(position);
    }
    return fits;
}

void fit_history(Model& model) {
    assume_owner_and_work_lock(model);
    std::optional<Oid>& table = model.definition.history_table;
    if (!model.definition.history) {
        if (table) {
            pg::drop_relation(*std::exchange(table, std::nullopt));
            catalog::forget_all_versions(model.id());
        }
        return;
    }
    if (!table) {
        table = create_history_table(model);
        catalog::forget_all_versions(model.id());
        catalog::add_version({model.id(), model.progress.version, pg::clock_now()});
    }
    TupleDesc columns = model.columns().row();
    for (int position = 1; position <= columns->natts; ++position) {
        if (type_in_history(*table, fmt("c{}", position)) == InvalidOid) {
            pg::execute_ddl(fmt("ALTER TABLE {} ADD COLUMN c{} {}", pg::sql_name(*table), position,
                                pg::column_type_sql(columns, position)));
        }
    }
}

void record_history(const Model& model, const Delta& delta) {
    assume_owner_and_work_lock(model);
    if (!model.definition.history || delta.size() == 0) {
        return;
    }
    const Oid table = history_table(model);
    const std::string columns = pg::column_list(delta.added.columns());
    with_writes_to(table, [&] {
        pg::execute(
            {.text = fmt("INSERT INTO {} (version, diff, {}) SELECT $1, -1, {} FROM removed "
                         "UNION ALL SELECT $1, 1, {} FROM added",
                         pg::sql_name(table), history_columns(model), columns, columns),
             .args = {{INT8OID, Int64GetDatum(model.progress.version + 1)}},
             .tables = {{"removed", delta.removed}, {"added", delta.added}}});
    });
}

void raise_version(Model& model) {
    model.progress.version += 1;
    if (model.definition.history) {
        catalog::add_version({model.id(), model.progress.version, pg::clock_now()});
        notify_listeners(model);
    }
}

// A version is kept for as long as it was the current one at some moment within `history`.
bool has_stale_history(const Model& model) {
    if (!model.definition.history) {
        return false;
    }
    const auto oldest = catalog::oldest_versions(model.id(), 2);
    return oldest.size() == 2 && oldest.back().published_at <= cutoff(model);
}

void compact_history(const Model& model) {
    assume_owner_and_work_lock(model);
    if (!has_stale_history(model)) {
        return;
    }
    // A long history has many versions, of which one or two are due.
    const Instant limit = cutoff(model);
    std::int64_t oldest = 0;
    for (bool more = true; more;) {
        const auto page = catalog::oldest_versions(model.id(), kVersionsAtOnce);
        const auto recent = std::find_if(page.begin() + 1, page.end(), [&](const Version& version) {
            return version.published_at > limit;
        });
        oldest = std::prev(recent)->version;
        catalog::forget_versions(model.id(), oldest - 1);
        more = recent == page.end() && page.size() == kVersionsAtOnce;
    }
    delete_differences(model, oldest);
}

void restart_history(Oid relid, Oid written) {
    const auto definition = catalog::find_definition(relid);
    if (!definition || !definition->history) {
        return;
    }
    Model model = lock_model(relid);
    catalog::forget_all_versions(relid);
    raise_version(model);
    model.save();

    // The caller's statement would trip over rows deleted from its own table. Compaction gets them.
    if (written != model.definition.history_table) {
        as_owner(model.definition, [&] { delete_differences(model, model.progress.version); });
    }
}

} // namespace strata
