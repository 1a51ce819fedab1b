#include "model/pinned_settings.h"

#include "catalog/settings.h"

extern "C" {
#include <utils/guc.h>
}

namespace strata {
namespace {

constexpr std::array kPinnedSettings = {
    "array_nulls",           "default_text_search_config", "lc_monetary", "lc_numeric", "lc_time",
    "quote_all_identifiers", "timezone_abbreviations",     "xmlbinary",   "xmloption"};

std::string current_setting(const char* name) {
    return pg::call([&] { return GetConfigOption(name, false, false); });
}

bool is_accepted(const char* name, const std::string& value) {
    return pg::call([&] {
        return set_config_option(name, value.c_str(), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                                 false, DEBUG1, false) != 0;
    });
}

} // namespace

void pin_settings(Oid model) {
    std::vector<catalog::Setting> settings;
    settings.reserve(kPinnedSettings.size());
    for (const char* name : kPinnedSettings) {
        settings.push_back({model, name, current_setting(name)});
    }
    catalog::save_settings(model, settings);
}

void pin_missing_settings(Oid model) {
    if (catalog::settings_of(model).empty()) {
        pin_settings(model);
    }
}

// The rows may have come from a dump, so only the listed names count. A locale or a configuration
// that this server lacks is passed over: most queries never use it, and must not fail for it.
pg::Settings pinned_settings(Oid model) {
    pg::Settings settings;
    for (const catalog::Setting& row : catalog::settings_of(model)) {
        const auto name = std::ranges::find(kPinnedSettings, row.name);
        if (name != kPinnedSettings.end() && row.value != current_setting(*name) &&
            is_accepted(*name, row.value)) {
            settings.emplace_back(*name, row.value);
        }
    }
    return settings;
}

} // namespace strata
