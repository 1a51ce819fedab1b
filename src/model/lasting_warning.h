// Warnings about a condition that every tick finds again until somebody mends it.
#pragma once

#include "model/model.h"

namespace strata {

// Warns the caller. Since nobody reads the messages of a scheduled tick, it also adds the warning
// to the model's log, unless the log has one with this message and detail. The caller holds the
// model's work lock.
void warn_and_log_once(const Model& model, const pg::Report& report);

} // namespace strata
