#include "pg/server_settings.h"

#include <set>
#include <span>

#include "pg/compat.h"
#include "pg/sql.h"

extern "C" {
#include <catalog/pg_authid.h>
#include <commands/defrem.h>
#include <commands/extension.h>
#include <utils/guc_tables.h>
}

namespace strata::pg {
namespace {

std::span<config_generic*> all_settings() {
    int count = 0;
    config_generic** settings = call([&] { return compat::all_settings(&count); });
    return {settings, static_cast<std::size_t>(count)};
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

bool is_placeholder(const config_generic* setting) {
    return (setting->flags & GUC_CUSTOM_PLACEHOLDER) != 0;
}

// Those of pg_strata and Citus say how work is done, and the session may choose that.
bool is_custom(std::string_view name) {
    return name.find('.') != name.npos && !name.starts_with("strata.") &&
           !name.starts_with("citus.");
}

// A library's settings are named after its extension, or after its index method.
void load_library_for(const std::string& prefix) {
    if (call([&] {
            return get_extension_oid(prefix.c_str(), true) == InvalidOid &&
                   get_am_oid(prefix.c_str(), true) == InvalidOid;
        })) {
        return;
    }
    for (const TextRow& row : select_rows({.text = R"(
        SELECT min(p.oid) FROM pg_extension e
        JOIN pg_depend ON refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e'
        JOIN pg_proc p ON classid = p.tableoid AND objid = p.oid
        WHERE extname = $1 AND probin IS NOT NULL GROUP BY probin
        UNION SELECT amhandler::oid FROM pg_am WHERE amname = $1)",
                              .args = {Arg::parse(NAMEOID, prefix)},
                              .snapshot = SnapshotMode::statement})) {
        FmgrInfo function;
        call([&] { fmgr_info(atooid(row[0]->c_str()), &function); });
    }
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

std::vector<CustomSetting> settings_of_session() {
    std::set<std::string> prefixes;
    for (const config_generic* setting : all_settings()) {
        if (is_placeholder(setting)) {
            prefixes.emplace(setting->name, strcspn(setting->name, "."));
        }
    }
    for (const std::string& prefix : prefixes) {
        load_library_for(prefix);
    }
    std::vector<CustomSetting> found;
    for (const config_generic* setting : all_settings()) {
        if (setting->source > PGC_S_ARGV && setting->context == PGC_USERSET &&
            is_custom(setting->name)) {
            found.push_back({setting->name, is_placeholder(setting)});
        }
    }
    return found;
}

// The files are read only if the session began with a value that may hide theirs.
std::vector<std::string> configured_settings(const std::string& prefix) {
    std::set<std::string> names;
    const auto is_wanted = [&](const char* name) {
        return is_custom(name) && pg_strncasecmp(name, prefix.c_str(), prefix.size()) == 0;
    };
    const auto add = [&](std::string name) {
        std::ranges::transform(name, name.begin(), pg_ascii_tolower);
        if (is_wanted(name.c_str())) {
            names.insert(name);
        }
    };
    const auto add_selected = [&](const char* query) {
        as_role(BOOTSTRAP_SUPERUSERID, {}, [&] {
            for (const TextRow& row :
                 select_rows({.text = query, .snapshot = SnapshotMode::statement})) {
                add(row[0].value_or(""));
            }
        });
    };
    add_selected(R"(
        SELECT option_name FROM pg_db_role_setting s LEFT JOIN pg_database d ON d.oid = setdatabase,
            pg_options_to_table(setconfig)
        WHERE setrole = 0 AND (setdatabase = 0 OR datname = current_database()))");
    bool may_be_hidden = false;
    for (const config_generic* setting : all_settings()) {
        if (setting->reset_source == PGC_S_FILE || setting->reset_source == PGC_S_ARGV) {
            add(setting->name);
        } else if (setting->reset_source > PGC_S_ARGV && is_wanted(setting->name)) {
            may_be_hidden = may_be_hidden || !names.contains(setting->name);
        }
    }
    if (may_be_hidden) {
        add_selected("SELECT name FROM pg_show_all_file_settings()");
    }
    return {names.begin(), names.end()};
}

} // namespace strata::pg
