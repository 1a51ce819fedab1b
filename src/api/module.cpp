// What the server looks for when it loads the library.
#include "api/call.h"
#include "pg/settings.h"
#include "pg/sleeper.h"
#include "run/worker.h"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(); // NOLINT(bugprone-reserved-identifier): the server's name for it

void _PG_init() { // NOLINT(bugprone-reserved-identifier)
    strata::pg::entry([] {
        strata::define_worker_settings();
        strata::pg::settings::define();
        strata::pg::workers::register_sleeper_if_preloaded();
    });
}

PGDLLEXPORT void strata_worker_main(Datum argument);

void strata_worker_main(Datum argument) {
    strata::pg::entry([&] { strata::run_worker(argument); });
}

PGDLLEXPORT void strata_sleeper_main(Datum argument);

void strata_sleeper_main(Datum /*argument*/) {
    strata::pg::entry([] { strata::pg::workers::run_sleeper(); });
}
}
