#include "storage/write_guard.h"

#include "pg/relation.h"
#include "pg/sql.h"
#include "storage/parts.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_trigger.h>
#include <utils/fmgroids.h>
}

namespace strata {
namespace {

Oid table_being_written = InvalidOid;
int trigger_depth_of_writer = 0;

int trigger_depth() {
    return DatumGetInt32(pg::call([] { return OidFunctionCall0(F_PG_TRIGGER_DEPTH); }));
}

} // namespace

void add_write_guard(Oid table, Oid model) {
    arm_write_guard(table, false);
    pg::execute_ddl(fmt("ALTER TABLE {} REPLICA IDENTITY FULL", pg::sql_name(table)));
    if (table != model) {
        sync_part(table, model);
    }
}

bool is_write_guard(Oid function) {
    return pg::call([&] {
        return get_func_namespace(function) == get_namespace_oid("strata", true) &&
               strcmp(get_func_name(function), "guard_writes") == 0;
    });
}

std::optional<pg::TriggerRow> find_write_guard(Oid table) {
    const std::vector<pg::TriggerRow> triggers = pg::triggers_of(table);
    const auto guard = std::ranges::find_if(triggers, is_write_guard, &pg::TriggerRow::function);
    return guard == triggers.end() ? std::nullopt : std::optional(*guard);
}

void arm_write_guard(Oid table, bool is_lenient) {
    const std::optional<pg::TriggerRow> guard = find_write_guard(table);
    pg::put_trigger(
        table,
        {guard ? guard->name.c_str() : "strata_guard", "guard_writes", TRIGGER_TYPE_BEFORE,
         TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE,
         false, is_lenient ? "lenient" : nullptr});
}

void with_writes_to(Oid table, pg::Body body) {
    const pg::Override<Oid> allowed(table_being_written, table);
    const pg::Override<int> depth(trigger_depth_of_writer, trigger_depth());
    pg::without_forced_row_security(body);
}

// The workers are sent the settings of the role.
void with_writes_to_shards(pg::Body body) {
    pg::Settings settings = pg::settings_of_role();
    settings.emplace_back("strata.allow_writes", "on");
    pg::as_role(GetUserId(), settings, body);
}

bool is_being_written(Oid table) {
    return table == table_being_written;
}

// The guard is itself one level down.
bool is_written_by_trigger() {
    return trigger_depth() > trigger_depth_of_writer + 1;
}

} // namespace strata
