// Setting the age at which a model's intervals are sealed.
#pragma once

#include "model/model.h"

namespace strata {

// Without an age, also reopens the intervals that were sealed by age.
void seal_after(Oid relid, std::optional<core::Span> age);

} // namespace strata
