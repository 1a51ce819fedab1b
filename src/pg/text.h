// Values and names as SQL text.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

std::string quoted(const std::string& identifier);
std::string literal(const std::string& text);
std::string value_text(Datum value, Oid type);

} // namespace strata::pg
