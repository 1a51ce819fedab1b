#include "pg/transaction.h"

extern "C" {
#include <common/pg_prng.h>
}

namespace strata::pg {
namespace {

std::uint64_t epoch = 1;

void at_transaction_event(XactEvent event, void* argument) {
    auto* watcher = static_cast<TransactionWatcher*>(argument);
    ++epoch;
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        entry([&] { watcher->before_end(event == XACT_EVENT_PRE_PREPARE); });
    } else {
        watcher->after_end(event == XACT_EVENT_ABORT);
    }
}

void at_subtransaction_event(SubXactEvent event, SubTransactionId ending,
                             SubTransactionId /*parent*/, void* watcher) {
    if (event == SUBXACT_EVENT_ABORT_SUB) {
        ++epoch;
        static_cast<TransactionWatcher*>(watcher)->roll_back(ending);
    }
}

} // namespace

void watch_transactions(TransactionWatcher& watcher) {
    call([&] {
        RegisterXactCallback(at_transaction_event, &watcher);
        RegisterSubXactCallback(at_subtransaction_event, &watcher);
    });
}

core::Draft::Moment moment_of_write() {
    return {GetCurrentSubTransactionId(), call([] { return GetCurrentCommandId(true); })};
}

std::uint64_t draft_epoch() {
    return epoch;
}

void end_draft_epoch() {
    ++epoch;
}

bool by_chance(double probability) {
    return pg_prng_double(&pg_global_prng_state) < probability;
}

} // namespace strata::pg
