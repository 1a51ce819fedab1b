#include "pg/settings.h"

#include "pg/guard.h"

extern "C" {
#include <utils/guc.h>
}

namespace strata::pg::settings {

bool allow_writes = false;
int swap_timeout = 100;
int max_intervals = 1'000'000;
int log_entries = 1'000;
int max_capture = 4'096;
bool wait_points = false;

void define() {
    call([] {
        DefineCustomBoolVariable(
            "strata.allow_writes", "Lets a model's owner write to it, or take it apart, directly.",
            nullptr, &allow_writes, allow_writes, PGC_USERSET, 0, nullptr, nullptr, nullptr);
        DefineCustomIntVariable(
            "strata.swap_timeout", "How long a swap looks for a moment when its locks are free.",
            "After that the rows are written in place.", &swap_timeout, swap_timeout, 0, INT_MAX,
            PGC_USERSET, GUC_UNIT_MS, nullptr, nullptr, nullptr);
        DefineCustomIntVariable("strata.max_intervals",
                                "The most intervals of a model that one call takes on.", nullptr,
                                &max_intervals, max_intervals, 1, 100'000'000, PGC_USERSET, 0,
                                nullptr, nullptr, nullptr);
        DefineCustomIntVariable("strata.log_entries",
                                "How many entries of strata.log are kept for each model.", nullptr,
                                &log_entries, log_entries, 1, INT_MAX, PGC_SUSET, 0, nullptr,
                                nullptr, nullptr);
        DefineCustomIntVariable(
            "strata.max_capture", "How much of its changed rows a transaction captures.",
            "The intervals of further rows are rebuilt whole.", &max_capture, max_capture, 0,
            262'144, PGC_USERSET, GUC_UNIT_KB, nullptr, nullptr, nullptr);
        DefineCustomBoolVariable("strata.wait_points", "Lets tests hold work up at named places.",
                                 nullptr, &wait_points, wait_points, PGC_SUSET,
                                 GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, nullptr, nullptr, nullptr);
        MarkGUCPrefixReserved("strata");
    });
}

} // namespace strata::pg::settings
