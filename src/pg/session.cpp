#include "pg/session.h"

extern "C" {
#include <access/xlog.h>
#include <catalog/namespace.h>
#include <catalog/pg_namespace.h>
#include <executor/spi.h>
#include <storage/latch.h>
#include <utils/guc.h>
#include <utils/wait_event.h>
}

namespace strata::pg {
namespace {

bool has_transaction_control = false;
const Settings* role_settings = nullptr;

void with_user(std::optional<Oid> role, int flags, Body body) {
    Oid saved_role = InvalidOid;
    int saved_flags = 0;
    GetUserIdAndSecContext(&saved_role, &saved_flags);
    SetUserIdAndSecContext(role.value_or(saved_role), saved_flags | flags);
    body();
    SetUserIdAndSecContext(saved_role, saved_flags);
}

} // namespace

void with_snapshot(SnapshotMode snapshot, Body body) {
    call([&] {
        if (snapshot == SnapshotMode::latest) {
            CommandCounterIncrement();
            PushActiveSnapshot(GetLatestSnapshot());
        } else {
            PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot()
                                                   : GetTransactionSnapshot());
        }
    });
    body();
    call([] { PopActiveSnapshot(); });
}

void with_settings(const Settings& settings, Body body) {
    const int level = NewGUCNestLevel();
    call([&] {
        for (const auto& [name, value] : settings) {
            set_config_option(name, value.c_str(), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                              true, 0, false);
        }
    });
    body();
    call([&] { AtEOXact_GUC(false, level); });
}

void as_role(Oid role, const Settings& settings, Body body) {
    const Override<const Settings*> current(role_settings, &settings);
    with_user(role, SECURITY_RESTRICTED_OPERATION, [&] { with_settings(settings, body); });
}

Settings settings_of_role() {
    return role_settings == nullptr ? Settings() : *role_settings;
}

void without_forced_row_security(Body body) {
    with_user(std::nullopt, SECURITY_NOFORCE_RLS, body);
}

std::string effective_search_path() {
    const List* schemas = call([] { return fetch_search_path(false); });
    std::vector<std::string> names{"pg_catalog"};
    for (int i = 0; i < list_length(schemas); ++i) {
        const Oid schema = list_nth_oid(schemas, i);
        const char* name = call([&]() -> const char* {
            const bool skip = schema == PG_CATALOG_NAMESPACE || isAnyTempNamespace(schema);
            const char* found = skip ? nullptr : get_namespace_name(schema);
            return found == nullptr ? nullptr : quote_identifier(found);
        });
        if (name != nullptr) {
            names.emplace_back(name);
        }
    }
    names.emplace_back("pg_temp");
    return join(names, ", ");
}

void require_writable(const char* function) {
    if (call([] { return RecoveryInProgress(); })) {
        raise({.code = ERRCODE_READ_ONLY_SQL_TRANSACTION,
               .message = fmt("cannot execute strata.{}() on a standby", function),
               .hint = "Run it on the primary; the standby receives the result."});
    }
    if (InSecurityRestrictedOperation()) {
        raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
               .message = fmt("cannot execute strata.{}() within a security-restricted operation",
                              function),
               .hint = "Call it directly, not from a model's query, audit or trigger."});
    }
    if (XactReadOnly) {
        raise({.code = ERRCODE_READ_ONLY_SQL_TRANSACTION,
               .message = fmt("cannot execute strata.{}() in a read-only transaction", function),
               .hint = "Use a read-write transaction. strata.plan() shows what is owed without "
                       "writing."});
    }
}

void require_read_committed(const char* function) {
    if (IsolationUsesXactSnapshot()) {
        raise({.code = ERRCODE_INVALID_TRANSACTION_STATE,
               .message = fmt("strata.{}() needs a READ COMMITTED transaction", function),
               .detail = "A refresh must see what was committed while it waited for its lock.",
               .hint = IsTransactionBlock()
                           ? "Begin the transaction with BEGIN ISOLATION LEVEL READ COMMITTED."
                           : "First run SET default_transaction_isolation = 'read committed'. For "
                             "a scheduler, set that with ALTER ROLE."});
    }
}

bool in_callers_block() {
    return !has_transaction_control && IsTransactionBlock();
}

// SPI keeps what must outlast a commit in the portal's memory.
void with_own_transaction(Body body) {
    call([] {
        SetCurrentStatementStartTimestamp();
        StartTransactionCommand();
        PortalContext =
            AllocSetContextCreate(TopMemoryContext, "pg_strata worker", ALLOCSET_DEFAULT_SIZES);
        MemoryContextSwitchTo(PortalContext);
    });
    body();
    call([] {
        CommitTransactionCommand();
        MemoryContextSwitchTo(TopMemoryContext);
        MemoryContextDelete(std::exchange(PortalContext, nullptr));
    });
}

void with_transaction_control(Body body) {
    const Override<bool> in_control(has_transaction_control, true);
    call([] { SPI_connect_ext(SPI_OPT_NONATOMIC); });
    body();
    call([] { SPI_finish(); });
}

void commit() {
    call([] { SPI_commit_and_chain(); });
}

void pause(int milliseconds) {
    call([&] {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
                  PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    });
}

} // namespace strata::pg
