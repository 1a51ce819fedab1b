#include "model/pinned_settings.h"

#include <functional>

#include "catalog/models.h"
#include "catalog/settings.h"
#include "pg/relation.h"
#include "pg/search_path.h"
#include "pg/server_settings.h"
#include "pg/text.h"
#include "shape/constant_settings.h"

extern "C" {
#include <utils/guc.h>
}

namespace strata {
namespace {

// What the row of a shared setting may have in place of a value.
constexpr const char* kReadByPolicy = "policy";

using shape::kPinnedSettings;

// Those that are the same for every model, or come from its definition.
pg::Settings fixed_settings(const catalog::Definition& definition) {
    const Oid owner = pg::owner_of(definition.model);
    return {{"search_path", pg::with_implicit_catalog(definition.search_path,
                                                      owner != InvalidOid ? owner : GetUserId())},
            {"TimeZone", definition.time_zone},
            {"extra_float_digits", "1"},
            {"gin_fuzzy_search_limit", "0"},
            {"row_security", "on"},
            {"default_tablespace", ""},
            {"default_table_access_method", "heap"}};
}

// Empty for a custom setting that this session has never heard of.
std::string current_setting(const char* name) {
    const char* value = pg::call([&] { return GetConfigOption(name, true, false); });
    return value == nullptr ? "" : value;
}

bool is_accepted(const char* name, const std::string& value) {
    return pg::call([&] {
        return set_config_option(name, value.c_str(), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                                 false, DEBUG1, false) != 0;
    });
}

bool is_shared_row(const catalog::Setting& row) {
    return is_shared_setting(row.name);
}

void store_pins(Oid model, bool with_standards) {
    std::vector<catalog::Setting> rows = catalog::settings_of(model);
    std::erase_if(rows, std::not_fn(is_shared_row));
    for (const auto& [name, standard] : kPinnedSettings) {
        if (with_standards || standard == nullptr) {
            rows.push_back({model, name, current_setting(name)});
        }
    }
    catalog::save_settings(model, rows);
}

std::string hint_to_exempt_owner(Oid model) {
    const Oid owner = pg::owner_of(model);
    std::string unforcing;
    for (const catalog::Input& input : catalog::inputs_of(model)) {
        const FormData_pg_class table = pg::class_row(input.input);
        if (table.relrowsecurity && table.relforcerowsecurity && table.relowner == owner) {
            unforcing =
                fmt("ALTER TABLE {} NO FORCE ROW LEVEL SECURITY or ", pg::sql_name(input.input));
        }
    }
    return fmt("Exempt the model's owner, with {}ALTER ROLE {} BYPASSRLS.", unforcing,
               pg::quoted(pg::role_name(owner)));
}

// A session cannot forget a custom setting, so one without a value is made empty.
void add_server_setting(pg::Settings& settings, const std::string& name) {
    const std::string value = pg::server_setting(name).value_or("");
    if (value != current_setting(name.c_str()) && is_accepted(name.c_str(), value)) {
        settings.emplace_back(pg::call([&] { return pstrdup(name.c_str()); }), value);
    }
}

} // namespace

void pin_settings(Oid model) {
    store_pins(model, true);
}

void pin_missing_settings(Oid model) {
    if (std::ranges::all_of(catalog::settings_of(model), is_shared_row)) {
        store_pins(model, false);
    }
}

void save_shared_settings(Oid model, const SharedSettings& settings) {
    std::vector<catalog::Setting> rows = catalog::settings_of(model);
    std::erase_if(rows, is_shared_row);
    for (const auto& [name, is_for_policy] : settings) {
        rows.push_back({model, name, is_for_policy ? kReadByPolicy : ""});
    }
    catalog::save_settings(model, rows);
}

std::set<std::string> names_of(const SharedSettings& settings) {
    std::set<std::string> names;
    for (const auto& [name, is_for_policy] : settings) {
        if (name.ends_with(kAnySetting)) {
            std::ranges::copy(pg::configured_settings(name.substr(0, name.size() - 1)),
                              std::inserter(names, names.end()));
        } else {
            names.insert(name);
        }
    }
    return names;
}

bool is_shared_setting(const std::string& name) {
    const auto is_named = [&](const char* other) {
        return pg_strcasecmp(other, name.c_str()) == 0;
    };
    return !shape::is_constant_setting(name) &&
           std::ranges::none_of(fixed_settings({}), is_named, &pg::Settings::value_type::first);
}

bool has_shared_settings(Oid model) {
    return std::ranges::any_of(catalog::settings_of(model), is_shared_row);
}

std::optional<pg::Report> find_unset_setting(Oid model) {
    for (const catalog::Setting& row : catalog::settings_of(model)) {
        if (row.name == kAnySetting && row.value == kReadByPolicy) {
            return pg::Report{
                .code = ERRCODE_INVALID_OBJECT_DEFINITION,
                .message =
                    fmt("model \"{}\" reads a setting in a policy, under a name that is computed",
                        pg::name_of(model)),
                .detail = "A model's rows must not depend on the session that refreshes it.",
                .hint = hint_to_exempt_owner(model)};
        }
        if (is_shared_row(row) && !row.name.ends_with(kAnySetting) &&
            !pg::server_setting(row.name)) {
            return pg::Report{
                .code = ERRCODE_INVALID_OBJECT_DEFINITION,
                .message = fmt(
                    "model \"{}\" reads setting \"{}\"{}, which only a session gives a value",
                    pg::name_of(model), row.name, row.value == kReadByPolicy ? " in a policy" : ""),
                .detail = "A model's rows must not depend on the session that refreshes it.",
                .hint =
                    row.value == kReadByPolicy
                        ? hint_to_exempt_owner(model)
                        : "Give it a value with ALTER DATABASE ... SET, or write the value into the query."};
        }
    }
    return std::nullopt;
}

// The rows may have come from a dump, so only the listed names get their stored values. This server
// may lack a pinned locale or configuration. Most queries never use it, and must not fail for it.
pg::Settings settings_for_query(const catalog::Definition& definition) {
    pg::Settings settings = fixed_settings(definition);
    const std::vector<catalog::Setting> rows = catalog::settings_of(definition.model);
    for (const auto& [name, standard] : kPinnedSettings) {
        const auto row = std::ranges::find(rows, name, &catalog::Setting::name);
        if (row == rows.end()) {
            if (standard != nullptr) {
                settings.emplace_back(name, standard);
            } else if (!std::ranges::all_of(rows, is_shared_row)) {
                add_server_setting(settings, name); // an earlier version did not pin it
            }
        } else if (row->value == current_setting(name)) {
            if (standard != nullptr) {
                settings.emplace_back(name, row->value); // for the workers of a distributed table
            }
        } else if (is_accepted(name, row->value)) {
            settings.emplace_back(name, row->value);
        } else {
            add_server_setting(settings, name);
        }
    }

    SharedSettings shared;
    for (const catalog::Setting& row : rows) {
        if (is_shared_row(row)) {
            shared.try_emplace(row.name);
        }
    }

    // Compiled code may read any library's setting, and a function that cannot be seen into may
    // read any custom setting at all.
    const bool may_read_any = !definition.self_contained || shared.contains(kAnySetting);
    for (const auto& [name, is_placeholder] : pg::settings_of_session()) {
        if (may_read_any || !is_placeholder) {
            shared.try_emplace(name);
        }
    }
    for (const std::string& name : names_of(shared)) {
        add_server_setting(settings, name);
    }
    return settings;
}

} // namespace strata
