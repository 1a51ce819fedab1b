#include "read/settled_models.h"

#include <map>
#include <span>

#include "pg/relation.h"
#include "pg/time.h"

namespace strata {
namespace {

struct SettledModels {
    struct Entry {
        core::Period clocks;
        Oid file; // a swap shows to older snapshots too
    };

    // Of the snapshot. A standby lists all running transactions as subtransactions.
    TransactionId xmax = InvalidTransactionId;
    std::vector<TransactionId> running{};
    std::vector<TransactionId> running_within{};

    std::map<Oid, Entry> models{};

    bool sees_as(const SnapshotData& snapshot) const {
        return xmax == snapshot.xmax &&
               std::ranges::equal(running, std::span(snapshot.xip, snapshot.xcnt)) &&
               std::ranges::equal(running_within, std::span(snapshot.subxip, snapshot.subxcnt));
    }
};

SettledModels* settled_models = nullptr;

// Null if more than commits decide what the reader sees, or if it must take predicate locks.
const SnapshotData* comparable_snapshot() {
    const bool has_written = GetTopTransactionIdIfAny() != InvalidTransactionId;
    return has_written || IsolationIsSerializable() || GetActiveSnapshot()->suboverflowed
               ? nullptr
               : GetActiveSnapshot();
}

} // namespace

void note_settled(Oid model, core::Period clocks) {
    const SnapshotData* snapshot = comparable_snapshot();
    if (snapshot == nullptr) {
        return;
    }
    if (settled_models == nullptr) {
        settled_models = new SettledModels;
    }
    if (!settled_models->sees_as(*snapshot)) {
        *settled_models = {snapshot->xmax,
                           {snapshot->xip, snapshot->xip + snapshot->xcnt},
                           {snapshot->subxip, snapshot->subxip + snapshot->subxcnt}};
    }
    settled_models->models[model] = {clocks, pg::class_row(model).relfilenode};
}

bool is_settled(Oid model) {
    const SnapshotData* snapshot = comparable_snapshot();
    if (snapshot == nullptr || settled_models == nullptr || !settled_models->sees_as(*snapshot)) {
        return false;
    }
    const auto found = settled_models->models.find(model);
    const core::Instant now = pg::transaction_start();
    return found != settled_models->models.end() && found->second.clocks.from <= now &&
           now < found->second.clocks.to && found->second.file == pg::class_row(model).relfilenode;
}

} // namespace strata
