// Locks. Besides the locks on its table, a model has three of its own, which no reader ever asks
// for. pg_locks shows them with locktype "object", classid pg_class and the model as objid.
#pragma once

#include <set>

#include "pg/guard.h"

namespace strata::pg {

enum class ModelLock {
    // Held by whoever builds or changes the model. Taken before any lock on its table.
    work = 1,

    // Held by a run across its commits, so that another run passes the model by.
    run = 2,

    // Guards the model's change log; see catalog/change_log.h.
    change_log = 3,
};

// Until the transaction ends.
void lock(Oid model, ModelLock which, LOCKMODE mode = ExclusiveLock);
bool try_lock(Oid model, ModelLock which, LOCKMODE mode = ExclusiveLock);
void unlock(Oid model, ModelLock which, LOCKMODE mode);

// If the lock is free, holds it across commits while the body runs.
bool try_holding(Oid model, ModelLock which, Body body);

// In exclusive mode.
bool holds_lock(Oid model, ModelLock which);

bool is_locked_by_another(Oid model, ModelLock which);

void lock_relation(Oid relid, LOCKMODE mode);

// Asks for the locks of lock_together(). Once one of them is busy, it grants no more.
class Locker {
public:
    bool work(Oid model) { return take({model, NoLock}); }
    bool relation(Oid relid, LOCKMODE mode) { return take({relid, mode}); }

    // Takes ACCESS SHARE on the table and all below it, parents first, and adds them to `locked`.
    void with_descendants(Oid table, std::set<Oid>& locked);

private:
    friend void lock_together(FunctionRef<void(Locker&)> ask);

    struct Lock {
        Oid relid;
        LOCKMODE mode; // NoLock stands for the work lock
    };

    bool take(Lock lock);

    std::vector<Lock> held_;
    std::optional<Lock> busy_;
};

// Calls `ask` until it gets all that it asks for. If a lock is busy, it gives up the others before
// it waits for that one. So it cannot deadlock with a transaction that takes them in another order.
void lock_together(FunctionRef<void(Locker&)> ask);

// Takes ACCESS EXCLUSIVE on all the tables, with their indexes and TOAST tables, at a moment when
// nobody else has any of them, and returns nothing. It never joins a lock's queue, and holds none
// while it waits for such a moment. If none comes in time, it returns the tables that were busy.
// It locks their rows in pg_class too, so that they can be changed or dropped without a wait.
std::vector<Oid> try_lock_all(const std::vector<Oid>& tables, int timeout_ms);

} // namespace strata::pg
