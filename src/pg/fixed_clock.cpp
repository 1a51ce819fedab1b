#include "pg/fixed_clock.h"

extern "C" {
#include <access/parallel.h>
#include <access/xact.h>
#include <utils/plancache.h>
}

namespace strata::pg {
namespace {

bool is_replanning = false;

// This is how a parallel worker takes on its leader's clock. The function only assigns the two
// values, but asserts that a worker calls it.
void set_start_times(core::Instant transaction, core::Instant statement) {
    if (is_replanning && transaction != GetCurrentTransactionStartTimestamp()) {
        ResetPlanCache(); // which only marks the plans, and raises no error
    }
    const Override<int> as_worker(ParallelWorkerNumber, 0);
    SetParallelStartTimestamps(transaction, statement);
}

} // namespace

// The abort of a subtransaction would not put the times back.
void with_clock(std::optional<core::Instant> time, Body body) {
    if (!time) {
        body();
        return;
    }
    const core::Instant transaction = GetCurrentTransactionStartTimestamp();
    const core::Instant statement = GetCurrentStatementStartTimestamp();
    set_start_times(*time, *time);
    try {
        body();
    } catch (...) {
        set_start_times(transaction, statement);
        throw;
    }
    set_start_times(transaction, statement);
}

void replan_with_clock() {
    static MemoryContextCallback at_end{[](void*) { is_replanning = false; }, nullptr, nullptr};
    if (!std::exchange(is_replanning, true)) {
        MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
    }
}

} // namespace strata::pg
