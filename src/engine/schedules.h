// Setting and reading a model's schedule.
#pragma once

#include "engine/model.h"

namespace strata::engine {

void add_schedule(Oid model, std::optional<core::Span> every, std::optional<Instant> aligned_to,
                  std::optional<Instant> at);
void clear_schedules(Oid model);
std::optional<Instant> next_refresh(Oid model, Instant after);

} // namespace strata::engine
