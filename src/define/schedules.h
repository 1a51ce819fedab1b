// Setting and reading a model's schedule.
#pragma once

#include "model/model.h"

namespace strata {

void add_schedule(Oid relid, std::optional<core::Span> every, std::optional<Instant> aligned_to,
                  std::optional<Instant> at);
void clear_schedules(Oid relid);
std::optional<Instant> next_refresh(Oid relid, Instant after);

} // namespace strata
