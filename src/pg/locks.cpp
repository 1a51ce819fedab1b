#include "pg/locks.h"

#include "pg/class_rows.h"
#include "pg/compat.h"
#include "pg/inherits.h"
#include "pg/relation.h"
#include "pg/session.h"
#include "pg/time.h"

extern "C" {
#include <storage/lmgr.h>
#include <storage/lock.h>
#include <utils/inval.h>
}

namespace strata::pg {
namespace {

constexpr int kRetryMilliseconds = 2;

LOCKTAG tag_of(Oid model, ModelLock which) {
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, model, static_cast<uint16>(which));
    return tag;
}

bool acquire(const LOCKTAG& tag, LOCKMODE mode, bool for_session, bool only_if_free) {
    return call([&] {
        const LockAcquireResult result = LockAcquire(&tag, mode, for_session, only_if_free);
        AcceptInvalidationMessages();
        return result != LOCKACQUIRE_NOT_AVAIL;
    });
}

// Locks a relation, and then its indexes and TOAST table, which cannot change once it is locked.
bool try_lock_with_files(Oid relid, std::vector<Oid>& held) {
    if (!call([&] { return ConditionalLockRelationOid(relid, AccessExclusiveLock); })) {
        return false;
    }
    held.push_back(relid);
    if (is_class_row_busy(relid)) {
        return false;
    }
    List* owned = NIL;
    with_relation(relid, NoLock, [&](Relation relation) {
        owned = RelationGetIndexList(relation);
        if (relation->rd_rel->reltoastrelid != InvalidOid) {
            owned = lappend_oid(owned, relation->rd_rel->reltoastrelid);
        }
    });
    for (const Oid each : to_vector(owned)) {
        if (!try_lock_with_files(each, held)) {
            return false;
        }
    }
    return true;
}

} // namespace

void lock(Oid model, ModelLock which, LOCKMODE mode) {
    acquire(tag_of(model, which), mode, false, false);
}

bool try_lock(Oid model, ModelLock which, LOCKMODE mode) {
    return acquire(tag_of(model, which), mode, false, true);
}

void unlock(Oid model, ModelLock which, LOCKMODE mode) {
    const LOCKTAG tag = tag_of(model, which);
    call([&] { LockRelease(&tag, mode, false); });
}

// An abort releases session locks too, so an error leaves nothing behind.
bool try_holding(Oid model, ModelLock which, Body body) {
    const LOCKTAG tag = tag_of(model, which);
    if (!acquire(tag, ExclusiveLock, true, true)) {
        return false;
    }
    body();
    call([&] { LockRelease(&tag, ExclusiveLock, true); });
    return true;
}

bool holds_lock(Oid model, ModelLock which) {
    const LOCKTAG tag = tag_of(model, which);
    return call([&] { return compat::holds_lock(&tag, ExclusiveLock); });
}

bool is_locked_by_another(Oid model, ModelLock which) {
    const LOCKTAG tag = tag_of(model, which);
    int holders = 0;
    call([&] { GetLockConflicts(&tag, ShareLock, &holders); });
    return holders > 0;
}

void lock_relation(Oid relid, LOCKMODE mode) {
    call([&] { LockRelationOid(relid, mode); });
}

bool Locker::take(Lock lock) {
    if (busy_) {
        return false;
    }
    if (lock.mode == NoLock ? try_lock(lock.relid, ModelLock::work) : call([&] {
            return ConditionalLockRelationOid(lock.relid, lock.mode);
        })) {
        held_.push_back(lock);
    } else {
        busy_ = lock;
    }
    return !busy_;
}

void Locker::with_descendants(Oid table, std::set<Oid>& locked) {
    for (std::vector<Oid> tables{table}; !tables.empty();) {
        const Oid next = tables.back();
        tables.pop_back();
        if (locked.insert(next).second && relation(next, AccessShareLock)) {
            std::ranges::copy(committed_children(next), std::back_inserter(tables));
        }
    }
}

void lock_together(FunctionRef<void(Locker&)> ask) {
    Locker locker;
    for (ask(locker); locker.busy_; ask(locker)) {
        for (const Locker::Lock held : locker.held_) {
            held.mode == NoLock ? unlock(held.relid, ModelLock::work, ExclusiveLock)
                                : call([&] { UnlockRelationOid(held.relid, held.mode); });
        }
        const Locker::Lock busy = *std::exchange(locker.busy_, std::nullopt);
        busy.mode == NoLock ? lock(busy.relid, ModelLock::work)
                            : lock_relation(busy.relid, busy.mode);
        locker.held_ = {busy};
    }
}

std::vector<Oid> try_lock_all(const std::vector<Oid>& tables, int timeout_ms) {
    const core::Instant deadline = clock_now() + timeout_ms * (core::kSecond / 1000);
    for (;;) {
        std::map<Oid, std::vector<Oid>> held; // by table
        std::vector<Oid> busy;
        for (const Oid table : tables) {
            if (!try_lock_with_files(table, held[table])) {
                busy.push_back(table);
            }
        }

        // A row's lock cannot be given back, so these come last.
        if (busy.empty()) {
            for (const Oid table : tables) {
                if (!std::ranges::all_of(held[table], try_lock_class_row)) {
                    busy.push_back(table);
                }
            }
        }
        if (busy.empty()) {
            return busy;
        }
        for (const auto& [table, relations] : held) {
            for (const Oid relid : relations) {
                call([&] { UnlockRelationOid(relid, AccessExclusiveLock); });
            }
        }
        if (clock_now() >= deadline) {
            return busy;
        }
        pause(kRetryMilliseconds);
    }
}

} // namespace strata::pg
