// A tracked full model in one call: defined, filled and indexed.
#pragma once

#include "define/moving_in.h"

namespace strata {

void materialize(const std::string& name, const std::string& query, std::optional<core::Span> lag,
                 bool or_replace, Commits commits);

} // namespace strata
