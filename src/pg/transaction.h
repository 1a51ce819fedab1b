// Following the transaction, for code that keeps a part of its work in memory until the commit.
#pragma once

#include "core/draft.h"
#include "pg/guard.h"

namespace strata::pg {

class TransactionWatcher {
public:
    // The last chance to write, before a commit or a PREPARE TRANSACTION.
    virtual void before_end(bool is_prepared) = 0;

    // These two must not raise an error, or read the database.
    virtual void after_end(bool is_aborted) = 0;
    virtual void roll_back(SubTransactionId subtransaction) = 0;

protected:
    ~TransactionWatcher() = default;
};

// For the life of the process. The watcher that was added last is told first.
void watch_transactions(TransactionWatcher& watcher);

// The present subtransaction and command. The command counts as having written.
core::Draft::Moment moment_of_write();

// A trigger reports a write some commands after it was made, if a function has run commands of its
// own in between. This tells whether the active snapshot may have been taken by one of those.
bool may_see_write_before_its_report();

// A number that changes whenever a watcher may have lost something that it held: at the end of a
// transaction, at a rollback, and when it says so. Until then, nothing need be told to it twice.
std::uint64_t draft_epoch();
void end_draft_epoch();

// Chance decides which commit tidies a log, so that connections too brief to count anything do
// their share.
bool by_chance(double probability);

} // namespace strata::pg
