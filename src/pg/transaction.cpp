#include "pg/transaction.h"

extern "C" {
#include <common/pg_prng.h>
}

namespace strata::pg {
namespace {

std::uint64_t epoch = 1;
std::optional<CommandId> last_late_report;

void at_transaction_event(XactEvent event, void* argument) {
    auto* watcher = static_cast<TransactionWatcher*>(argument);
    ++epoch;
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        entry([&] { watcher->before_end(event == XACT_EVENT_PRE_PREPARE); });
    } else {
        last_late_report.reset();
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

// An AFTER trigger runs under the snapshot of the statement that has fired it.
core::Draft::Moment moment_of_write() {
    const CommandId command = call([] { return GetCurrentCommandId(true); });
    if (ActiveSnapshotSet() && GetActiveSnapshot()->curcid != command) {
        last_late_report = command;
    }
    return {GetCurrentSubTransactionId(), command};
}

bool may_see_write_before_its_report() {
    return last_late_report && GetActiveSnapshot()->curcid <= *last_late_report;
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
