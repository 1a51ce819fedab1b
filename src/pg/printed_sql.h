// Reading back the SQL that pg_get_viewdef() and its like print.
#pragma once

#include "pg/session.h"

namespace strata::pg {

// Settings under which such text is printed and parsed, so that it means the same both times.
inline Settings settings_for_printed_sql() {
    return {{"search_path", "pg_catalog, pg_temp"}, {"DateStyle", "ISO, MDY"},
            {"IntervalStyle", "postgres"},          {"extra_float_digits", "1"},
            {"standard_conforming_strings", "on"},  {"array_nulls", "on"},
            {"transform_null_equals", "off"},       {"default_tablespace", ""}};
}

} // namespace strata::pg
