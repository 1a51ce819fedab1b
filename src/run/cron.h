// The one pg_cron job that calls `run`. pg_cron is optional, and is spoken to only in SQL.
#pragma once

#include <cstdint>
#include <string>

namespace strata {

// Returns the job's id.
std::int64_t enable_cron(const std::string& tick);
void disable_cron();

// pg_cron keeps a row for every run of every job, for ever.
void prune_cron_history();

} // namespace strata
