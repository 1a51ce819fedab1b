#include "catalog/change_times.h"

#include "pg/time.h"
#include "pg/transaction.h"

namespace strata::catalog {
namespace {

// A subtransaction that rolls back leaves its times here, which can only make a change seem older.
class Backdates final : public pg::TransactionWatcher {
public:
    std::map<Oid, core::Instant> by_model;

    void before_end(bool /*is_prepared*/) override {}
    void after_end(bool /*is_aborted*/) override { by_model.clear(); }
    void roll_back(SubTransactionId /*subtransaction*/) override {}
};

Backdates* backdates = nullptr;

} // namespace

void backdate_changes(Oid model, core::Instant time) {
    if (time == core::kDistantFuture) {
        return;
    }
    if (backdates == nullptr) {
        backdates = new Backdates;
        pg::watch_transactions(*backdates);
    }
    core::Instant& known = backdates->by_model.try_emplace(model, time).first->second;
    known = std::min(known, time);
}

bool is_backdated(Oid model) {
    return backdates != nullptr && backdates->by_model.contains(model);
}

core::Instant time_of_changes(Oid model) {
    return is_backdated(model) ? backdates->by_model.at(model) : pg::clock_now();
}

} // namespace strata::catalog
