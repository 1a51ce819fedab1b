#include "pg/server_settings.h"

#include <span>

#include "pg/sql.h"

extern "C" {
#include <catalog/pg_authid.h>
#include <utils/guc_tables.h>
}

namespace strata::pg {
namespace {

std::span<config_generic*> all_settings() {
    return call([] {
#if PG_VERSION_NUM >= 160000
        int count = 0;
        config_generic** settings = get_guc_variables(&count);
        return std::span(settings, count);
#else
        return std::span(get_guc_variables(), GetNumConfigOptions());
#endif
    });
}

// As a superuser, who alone may read the configuration files.
std::optional<std::string> look_up_setting(const char* query, const std::string& name) {
    std::optional<std::string> value;
    as_role(BOOTSTRAP_SUPERUSERID, {}, [&] {
        value = select_value({.text = query,
                              .args = {Arg::parse(TEXTOID, name)},
                              .snapshot = SnapshotMode::statement});
    });
    return value;
}

} // namespace

std::optional<std::string> server_setting(const std::string& name) {
    if (auto value = look_up_setting(R"(
        SELECT option_value FROM pg_db_role_setting s LEFT JOIN pg_database d ON d.oid = setdatabase,
            pg_options_to_table(setconfig)
        WHERE setrole = 0 AND (setdatabase = 0 OR datname = current_database())
          AND lower(option_name) = lower($1)
        ORDER BY setdatabase DESC)",
                                     name)) {
        return value;
    }
    const std::span<config_generic*> settings = all_settings();
    const auto found = std::ranges::find_if(settings, [&](const config_generic* setting) {
        return pg_strcasecmp(setting->name, name.c_str()) == 0;
    });

    // RESET ALL passes over those that describe the session, such as role.
    if (found == settings.end() ||
        (((*found)->flags & GUC_NO_RESET_ALL) != 0 && (*found)->context != PGC_INTERNAL)) {
        return std::nullopt;
    }
    const GucSource source = (*found)->reset_source;
    if (source == PGC_S_DEFAULT && ((*found)->flags & GUC_CUSTOM_PLACEHOLDER) != 0) {
        return std::nullopt;
    }
    if (source <= PGC_S_ARGV || source == PGC_S_OVERRIDE) {
        const char* value = call([&] { return GetConfigOptionResetString(name.c_str()); });
        return value == nullptr ? "" : value;
    }

    // The session began with a value of its own, which has taken the place of the server's.
    return look_up_setting(R"(
        SELECT coalesce((SELECT setting FROM pg_show_all_file_settings()
                         WHERE lower(name) = lower($1) ORDER BY seqno DESC LIMIT 1),
                        (SELECT boot_val FROM pg_settings WHERE lower(name) = lower($1))))",
                           name);
}

std::vector<std::string> custom_settings() {
    std::vector<std::string> names;
    for (const config_generic* setting : all_settings()) {
        if ((setting->flags & GUC_CUSTOM_PLACEHOLDER) != 0) {
            names.emplace_back(setting->name);
        }
    }
    return names;
}

} // namespace strata::pg
