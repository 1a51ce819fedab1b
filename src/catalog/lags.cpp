#include "catalog/lags.h"

#include "catalog/fingerprints.h"
#include "catalog/table.h"
#include "catalog/update.h"
#include "pg/dismantling.h"
#include "pg/invalidation.h"
#include "pg/transaction.h"
#include "pg/workers.h"

extern "C" {
#include <access/xlog.h>
#include <utils/inval.h>
}

namespace strata::catalog {
namespace {

class WorkerCaller final : public pg::TransactionWatcher {
public:
    void invalidate(Oid relid) {
        if (relid == InvalidOid || relid == signal_) {
            is_valid_ = is_loading_ = false;
        }
    }

    // A restore must not start a refresh of what it has only half loaded. A session with a
    // restore's settings is none if it changes a model that was at home here before.
    void call_for(std::optional<Oid> model) {
        if (is_calling_ && is_valid_) {
            return;
        }
        pg::call([] { AcceptInvalidationMessages(); });
        if (!is_valid_) {
            load_lags();
        }
        is_calling_ |= lagging_ > 0 && (!model || !has_reached_ || awaited_.contains(*model)) &&
                       (!pg::is_restoring() || (model && was_seen_here(*model))) &&
                       pg::workers::prepare_to_call();
    }

    // Another connection may still be restoring models that have never been seen here.
    void resume() {
        if (has_reached_ || has_resumed_ || MyBackendType == B_BG_WORKER || IsInParallelMode() ||
            pg::call([] { return RecoveryInProgress(); })) {
            return;
        }
        const std::vector<Oid> models = lagging_models();
        has_resumed_ = models.empty() || !std::ranges::all_of(models, was_seen_here) ||
                       !pg::workers::prepare_to_call() || pg::workers::is_attended();
        if (!has_resumed_) {
            call_for(std::nullopt);
        }
    }

    void keep_quiet() { is_quiet_ = true; }

    void before_end(bool /*is_prepared*/) override {}

    // Others can see the commit by now, so the worker's next look does.
    void after_end(bool is_aborted) override {
        const bool is_quiet = std::exchange(is_quiet_, false);
        if (std::exchange(is_calling_, false) && !is_quiet && !is_aborted) {
            has_reached_ = pg::workers::summon(std::max(lagging_, 1));
        }
    }

    void roll_back(SubTransactionId /*subtransaction*/) override {}

private:
    // An invalidation that arrives meanwhile makes the result invalid for the next commit.
    void load_lags() {
        signal_ = find_own_table(Input::kTable);
        is_valid_ = false;
        is_loading_ = true;
        std::vector<Oid> pending = lagging_models();
        lagging_ = static_cast<int>(pending.size());
        awaited_.clear();
        while (!pending.empty()) {
            const Oid relid = pending.back();
            pending.pop_back();
            if (awaited_.insert(relid).second) {
                std::ranges::transform(load<Input>({relid}), std::back_inserter(pending),
                                       &Input::input);
            }
        }
        is_valid_ = std::exchange(is_loading_, false) && signal_ != InvalidOid && !awaits_update();
    }

    Oid signal_ = InvalidOid; // the table whose invalidation stands for a change to the lags
    bool is_valid_ = false;
    bool is_loading_ = false;
    int lagging_ = 0;
    std::set<Oid> awaited_;

    bool is_calling_ = false;
    bool is_quiet_ = false;
    bool has_reached_ = false;
    bool has_resumed_ = false;
};

WorkerCaller* worker_caller = nullptr;

WorkerCaller& caller() {
    if (worker_caller == nullptr) {
        worker_caller = new WorkerCaller;
        pg::watch_transactions(*worker_caller);
        pg::watch_relations([](Oid relid) { worker_caller->invalidate(relid); });
    }
    return *worker_caller;
}

} // namespace

std::vector<Oid> lagging_models() {
    std::vector<Oid> models;
    for (const LaterOptions& options : load<LaterOptions>({})) {
        if (options.lag && !awaits_update()) {
            models.push_back(options.model);
        }
    }
    return models;
}

void call_worker_for(Oid model) {
    caller().call_for(model);
}

void call_worker() {
    caller().call_for(std::nullopt);
}

void resume_lags() {
    caller().resume();
}

void leave_worker_asleep() {
    caller().keep_quiet();
}

void invalidate_lags() {
    const Oid table = find_own_table(Input::kTable);
    pg::call([&] {
        CacheInvalidateRelcacheByRelid(table);
        CommandCounterIncrement();
    });
}

} // namespace strata::catalog
