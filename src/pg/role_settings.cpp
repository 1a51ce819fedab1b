#include "pg/role_settings.h"

#include "pg/compat.h"
#include "pg/session.h"

extern "C" {
#include <access/table.h>
#include <catalog/pg_db_role_setting.h>
#include <utils/guc.h>
#include <utils/guc_tables.h>
}

namespace strata::pg {
namespace {

struct InheritedValue {
    std::optional<std::string> text{};
    GucSource source = PGC_S_DEFAULT;
};

std::vector<config_generic*> setting_records() {
    int count = 0;
    config_generic** records = call([&] { return compat::all_settings(&count); });
    return {records, records + count};
}

// Guarded.
void apply_settings_of_all_roles() {
    Relation table = table_open(DbRoleSettingRelationId, AccessShareLock);
    Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(DbRoleSettingRelationId));
    ApplySetting(snapshot, MyDatabaseId, InvalidOid, table, PGC_S_DATABASE);
    ApplySetting(snapshot, InvalidOid, InvalidOid, table, PGC_S_GLOBAL);
    UnregisterSnapshot(snapshot);
    table_close(table, AccessShareLock);
}

} // namespace

// A role's value also becomes the one that RESET restores, and outranks the server's and the
// database's. So its rank is lowered first, as a reload does for a line that has left the file.
void connect_without_role_settings(Body connect) {
    std::map<std::string, InheritedValue> inherited;
    for (const config_generic* record : setting_records()) {
        if (const char* text = call([&] { return GetConfigOption(record->name, false, false); })) {
            inherited[record->name] = {text, record->source};
        }
    }
    call(connect);
    with_own_transaction([&] {
        for (config_generic* record : setting_records()) {
            if (record->source == PGC_S_USER || record->source == PGC_S_DATABASE_USER) {
                record->source = record->reset_source = PGC_S_DEFAULT;
                const InheritedValue& value = inherited[record->name];
                call([&] {
                    set_config_option(record->name, value.text ? value.text->c_str() : nullptr,
                                      PGC_SUSET, value.source, GUC_ACTION_SET, true, WARNING,
                                      false);
                });
            }
        }
        call([] { apply_settings_of_all_roles(); });
    });
}

} // namespace strata::pg
