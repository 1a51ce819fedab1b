#include "pg/watchdog.h"

#include <ctime>

#include "pg/compat.h"
#include "pg/nodes.h"

extern "C" {
#include <executor/instrument.h>
#include <nodes/execnodes.h>
#include <nodes/nodeFuncs.h>
}

namespace strata::pg {
namespace {

constexpr std::int64_t kStepsBetweenChecks = 2'000;

struct Watchdog {
    Body check;
    std::int64_t next_check;
    int running = 0; // calls of watched nodes that have not returned
};

Watchdog* watchdog = nullptr;
std::int64_t watched_rows = 0;

std::int64_t steps_so_far() {
    return watched_rows + pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
           pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

TupleTableSlot* next_watched_row(PlanState* node) {
    watched_rows += 1;
    if (const std::int64_t steps = steps_so_far(); steps > watchdog->next_check) {
        watchdog->next_check = steps + kStepsBetweenChecks;
        entry(watchdog->check);
    }
    Watchdog* own = watchdog;
    own->running += 1;
    TupleTableSlot* row = node->ExecProcNodeReal(node);
    own->running -= 1;
    return row;
}

// A node that is instrumented, as by auto_explain, has a wrapper of the executor's own.
bool watching_walker(Node* state, void* context) {
    auto* node = reinterpret_cast<PlanState*>(state);
    if (node->instrument == nullptr) {
        node->ExecProcNode = next_watched_row;
    }
    return planstate_tree_walker(node, compat::as_callback(watching_walker), context);
}

} // namespace

core::Effort effort_so_far() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return {time.tv_sec * 1'000'000 + time.tv_nsec / 1'000, steps_so_far()};
}

void with_watchdog(Body check, Body body) {
    Watchdog own{check, steps_so_far() + kStepsBetweenChecks};
    const Override<Watchdog*> current(watchdog, &own);
    body();
}

void watch_plan(PlanState* plan) {
    if (watchdog != nullptr && watchdog->running == 0) {
        watching_walker(as_node(plan), nullptr);
    }
}

} // namespace strata::pg
