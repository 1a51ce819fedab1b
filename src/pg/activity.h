// The transactions that might yet commit rows in this database.
#pragma once

#include "core/ledger.h"
#include "pg/guard.h"

namespace strata::pg {

struct OpenTransaction {
    core::TransactionKey key;

    // kDistantPast if unknown: the transaction is prepared, or track_activities is off.
    core::Instant began;

    bool is_prepared = false;
};

// A transaction that is missing from the result has either ended, so that any snapshot taken
// afterwards sees its rows, or began after this call did. The caller's own is included if it is a
// transaction block, which may go on to write.
std::vector<OpenTransaction> open_transactions();

} // namespace strata::pg
