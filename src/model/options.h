// Checking the values of a model's options.
#pragma once

#include "model/model.h"

namespace strata {

[[noreturn]] void refuse_value(const std::string& message, const std::string& hint);

void require_finite(const char* option, std::optional<Instant> time);
void require_grain(const char* option, core::Span grain);

// Refuses a negative part, and more than a thousand years.
void require_length(const char* option, std::optional<core::Span> length, bool may_be_zero);

// Those that every kind has. Also refuses an option of another kind.
void check_common_options(catalog::Definition& definition);

// Those of a time-range model. Rounds start and stop to its grid.
void check_interval_options(catalog::Definition& definition, core::TimeType type);

} // namespace strata
