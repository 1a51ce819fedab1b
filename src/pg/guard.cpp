#include "pg/guard.h"

#include <exception>
#include <new>

extern "C" {
#include <storage/lock.h>
#include <tcop/tcopprot.h>
#include <utils/resowner.h>
#include <utils/timeout.h>
}

namespace strata::pg {
namespace {

// These tell the extension's own errors from those of the server and of users' functions. The
// second is for a report that repeats such an error's message.
constexpr const char* kOwnDomain = "pg_strata";
constexpr const char* kQuotingDomain = "pg_strata, quoting";

constexpr const char* kRedactedMessage = "the message is withheld, since it may quote a row";
constexpr const char* kRedactedHint =
    "The model's owner is shown it, by the same call or in strata.log.";

bool in_confidential_body = false;
CommandDest output_outside = DestNone; // of such a body

// Holds the one error that is in flight. It outlives the subtransaction that the error aborts.
MemoryContext error_memory = nullptr;

// Holds the one before. ReThrowError() does not copy an error's location, so an error that a nested
// entry has thrown again still points here while it is copied.
MemoryContext earlier_error_memory = nullptr;

ErrorData* take_current_error(MemoryContext resume_in) {
    std::swap(error_memory, earlier_error_memory);
    if (error_memory == nullptr) {
        error_memory =
            AllocSetContextCreate(TopMemoryContext, "pg_strata error", ALLOCSET_DEFAULT_SIZES);
    }
    MemoryContextReset(error_memory);
    MemoryContextSwitchTo(error_memory);
    ErrorData* error = CopyErrorData();
    FlushErrorState();
    MemoryContextSwitchTo(resume_in);
    return error;
}

// The server's messages about constraints, locks, resources and privileges name only objects. Any
// other message is safe only if nothing was put into its format.
bool message_may_quote(const ErrorData& error) {
    if (error.domain == nullptr || error.message_id == nullptr) {
        return true;
    }
    constexpr std::array kAboutObjects = {
        ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION, ERRCODE_TRANSACTION_ROLLBACK,
        ERRCODE_INSUFFICIENT_RESOURCES, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        ERRCODE_OPERATOR_INTERVENTION};
    const bool names_objects =
        strcmp(error.domain, PG_TEXTDOMAIN("postgres")) == 0 &&
        (error.sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
         std::ranges::count(kAboutObjects, ERRCODE_TO_CATEGORY(error.sqlerrcode)) > 0);
    return !names_objects && strcmp(error.domain, kOwnDomain) != 0 &&
           strchr(error.message_id, '%') != nullptr;
}

// What redacted() does to a report. The server's log still gets the text.
void redact(ErrorData& error) {
    error.detail_log = error.detail_log != nullptr ? error.detail_log : error.detail;
    error.detail = error.context = error.internalquery = nullptr;
    error.cursorpos = error.internalpos = 0;
    if (message_may_quote(error)) {
        error.detail_log = error.message;
        error.message = const_cast<char*>(kRedactedMessage);
        error.hint = const_cast<char*>(kRedactedHint);
    }
}

// This is ereport, spelled out so that it names the report's location and not this one. An error
// within confidentially() is redacted only once it has left that, so that attempt() gets it whole.
void emit(int level, const Report& full) {
    const bool is_withheld = full.is_confidential || (in_confidential_body && level < ERROR);
    const Report report = is_withheld ? redacted(full) : full;
    const Override<CommandDest> output(whereToSendOutput,
                                       in_confidential_body ? output_outside : whereToSendOutput);
    call([&] {
        if (!errstart(level, report.message_may_quote ? kQuotingDomain : kOwnDomain)) {
            return;
        }
        errcode(report.code);
        errmsg_internal("%s", report.message.c_str());
        if (!report.detail.empty()) {
            errdetail_internal("%s", report.detail.c_str());
        }
        if (!report.hint.empty()) {
            errhint("%s", report.hint.c_str());
        }
        errfinish(report.location.file, report.location.line, report.location.function);
    });
}

// The SQLSTATE alone does not tell: a foreign server's timeout arrives with it, and any function
// can raise it. A backend acts on a cancel request or a statement timeout in one place only.
bool is_own_cancel(const ErrorData& error) {
    return error.sqlerrcode == ERRCODE_QUERY_CANCELED && error.funcname != nullptr &&
           strcmp(error.funcname, "ProcessInterrupts") == 0;
}

// A C++ exception as plain data, which takes no memory to make and survives its handler.
struct Exception {
    int code = ERRCODE_INTERNAL_ERROR;
    char message[256] = "unknown exception";
};

// To be called in a handler.
Exception current_exception() {
    Exception exception;
    try {
        throw;
    } catch (const std::bad_alloc&) {
        exception.code = ERRCODE_OUT_OF_MEMORY;
        strlcpy(exception.message, "out of memory", sizeof(exception.message));
    } catch (const std::exception& caught) {
        strlcpy(exception.message, caught.what(), sizeof(exception.message));
    } catch (...) {
        return exception;
    }
    return exception;
}

std::string or_empty(const char* text) {
    return text == nullptr ? "" : text;
}

// To be called in a handler.
Report current_report(Location location) {
    try {
        throw;
    } catch (const Error& error) {
        const ErrorData& data = *error.data;
        return {
            data.sqlerrcode, or_empty(data.message),  or_empty(data.detail), or_empty(data.hint),
            location,        message_may_quote(data), error.is_confidential};
    } catch (...) {
        const Exception exception = current_exception();
        return {.code = exception.code, .message = exception.message, .location = location};
    }
}

} // namespace

// This is PG_TRY, spelled out so that an exception from the body also restores the handler.
void call_void(Body body) {
    MemoryContext memory = CurrentMemoryContext;
    sigjmp_buf handler;
    const Override<ErrorContextCallback*> context(error_context_stack, error_context_stack);
    const Override<sigjmp_buf*> stack(PG_exception_stack, PG_exception_stack);

    // Copying the error can itself fail. That comes back here once more, and goes on as an
    // exception too.
    volatile bool copying = false;
    if (sigsetjmp(handler, 0) == 0) {
        PG_exception_stack = &handler;
        body();
        return;
    }
    if (copying) {
        FlushErrorState();
        MemoryContextSwitchTo(memory);
        throw std::bad_alloc();
    }
    copying = true;
    error_context_stack = nullptr;
    PG_exception_stack = &handler;
    throw Error{take_current_error(memory)};
}

void entry(Body body) {
    ErrorData* error = nullptr;
    std::optional<Exception> exception;
    try {
        body();
        return;
    } catch (const Error& caught) {
        error = caught.data;
        if (caught.is_confidential) {
            redact(*error);
        }
    } catch (...) {
        exception = current_exception();
    }
    if (!exception) {
        ReThrowError(error);
    }
    ereport(ERROR, errcode(exception->code), errmsg_internal("%s", exception->message));
}

Report redacted(Report report) {
    report.detail.clear();
    if (report.message_may_quote) {
        report.message = kRedactedMessage;
        report.hint = kRedactedHint;
    }
    report.message_may_quote = report.is_confidential = false;
    return report;
}

void raise(const Report& report) {
    emit(ERROR, report);
    pg_unreachable();
}

void warn(const Report& report) {
    emit(WARNING, report);
}

void notice(const Report& report) {
    emit(NOTICE, report);
}

void assume(bool holds, const char* what, const char* function, Location location) {
    if (!holds) {
        raise({.code = ERRCODE_INTERNAL_ERROR,
               .message = fmt("{}() expected to be {}", function, what),
               .location = location});
    }
}

void with_context(const std::string& context, Body body) {
    ErrorContextCallback callback{};
    callback.previous = error_context_stack;
    callback.callback = [](void* text) { errcontext("%s", static_cast<const char*>(text)); };
    callback.arg = const_cast<char*>(context.c_str());
    const Override<ErrorContextCallback*> pushed(error_context_stack, &callback);
    body();
}

std::optional<Report> attempt(Body body, Location location) {
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    const auto leave = [&](void (*finish)()) {
        call([&] { finish(); });
        MemoryContextSwitchTo(memory);
        CurrentResourceOwner = owner;
    };

    call([] { BeginInternalSubTransaction(nullptr); });
    MemoryContextSwitchTo(memory); // a rollback frees the subtransaction's own context
    try {
        body();
    } catch (const Error& error) {
        leave(RollbackAndReleaseCurrentSubTransaction);
        if (is_own_cancel(*error.data)) {
            throw;
        }
        return current_report(location);
    } catch (...) {
        leave(RollbackAndReleaseCurrentSubTransaction);
        return current_report(location);
    }
    leave(ReleaseCurrentSubTransaction);
    return std::nullopt;
}

// The steps are those of the server's main loop after an error.
std::optional<Report> attempt_transactions(Body body, Location location) {
    try {
        body();
        return std::nullopt;
    } catch (...) {
        const Report report = current_report(location);
        call([] {
            HOLD_INTERRUPTS();
            disable_all_timeouts(false);
            QueryCancelPending = false;
            AbortOutOfAnyTransaction();
            LockReleaseAll(DEFAULT_LOCKMETHOD, true);
            MemoryContextSwitchTo(TopMemoryContext);
            if (PortalContext != nullptr) {
                MemoryContextDelete(std::exchange(PortalContext, nullptr));
            }
            RESUME_INTERRUPTS();
        });
        return report;
    }
}

// No hook can edit a notice on its way to the client, and INFO ignores client_min_messages. So the
// body runs as if there were no client. Whether to send an error is decided when it is raised.
void confidentially(Body body) {
    const Override<CommandDest> outside(output_outside,
                                        in_confidential_body ? output_outside : whereToSendOutput);
    const Override<CommandDest> output(whereToSendOutput, DestNone);
    const Override<bool> within(in_confidential_body, true);
    try {
        body();
    } catch (Error& error) {
        error.is_confidential = true;
        error.data->output_to_client = output_outside == DestRemote;
        throw;
    }
}

bool is_confidential() {
    return in_confidential_body;
}

void check_for_interrupts() {
    if (INTERRUPTS_PENDING_CONDITION()) {
        call([] { CHECK_FOR_INTERRUPTS(); });
    }
}

} // namespace strata::pg
