// What the server looks for when it loads the library.
#include "api/call.h"
#include "pg/settings.h"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(); // NOLINT(bugprone-reserved-identifier): the server's name for it

void _PG_init() { // NOLINT(bugprone-reserved-identifier)
    strata::pg::entry([] { strata::pg::settings::define(); });
}
}
