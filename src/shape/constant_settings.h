// The built-in settings that change what a query gives. A model pins them
// (model/pinned_settings.h), so to its query they are constants.
#pragma once

#include "pg/postgres.h"

namespace strata::shape {

struct PinnedSetting {
    const char* name;
    const char* standard = nullptr; // for a model that was defined before this one was pinned
};

inline constexpr PinnedSetting kPinnedSettings[] = {{"array_nulls"},
                                                    {"bytea_output", "hex"},
                                                    {"DateStyle", "ISO, MDY"},
                                                    {"default_text_search_config"},
                                                    {"IntervalStyle", "postgres"},
                                                    {"lc_monetary"},
                                                    {"lc_numeric"},
                                                    {"lc_time"},
                                                    {"quote_all_identifiers"},
                                                    {"standard_conforming_strings"},
                                                    {"timezone_abbreviations"},
                                                    {"transform_null_equals"},
                                                    {"xmlbinary"},
                                                    {"xmloption"}};

// One of those, or the time zone, which is an option of the model.
inline bool is_constant_setting(const std::string& name) {
    const auto is_named = [&](const char* other) {
        return pg_strcasecmp(other, name.c_str()) == 0;
    };
    return is_named("TimeZone") ||
           std::ranges::any_of(kPinnedSettings, is_named, &PinnedSetting::name);
}

} // namespace strata::shape
