// Values and names as SQL text.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

std::string quoted(const std::string& identifier);
std::string literal(const std::string& text);

// As a model's owner, times and intervals come in the standard formats, whatever the model has
// pinned: such text is stored, or read back, and other formats can be ambiguous.
std::string value_text(Datum value, Oid type);

} // namespace strata::pg
