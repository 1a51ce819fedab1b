// The extension's settings. docs/reference.md describes them.
#pragma once

namespace strata::pg::settings {

extern bool allow_writes;
extern int swap_timeout;
extern int max_intervals;
extern int log_entries;
extern int max_capture;  // in kilobytes
extern bool wait_points; // for tests; see pg/wait_point.h

void define();

} // namespace strata::pg::settings
