#include "pg/guard.h"

#include <exception>
#include <new>

extern "C" {
#include <utils/resowner.h>
}

namespace strata::pg {
namespace {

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

// This is ereport, spelled out so that it names the report's location and not this one.
void emit(int level, const Report& report) {
    call([&] {
        if (!errstart(level, TEXTDOMAIN)) {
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
    } catch (...) {
        exception = current_exception();
    }
    if (!exception) {
        ReThrowError(error);
    }
    ereport(ERROR, errcode(exception->code), errmsg_internal("%s", exception->message));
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
    try {
        body();
    } catch (const Error& error) {
        leave(RollbackAndReleaseCurrentSubTransaction);
        if (is_own_cancel(*error.data)) {
            throw;
        }
        return Report{error.data->sqlerrcode, or_empty(error.data->message),
                      or_empty(error.data->detail), or_empty(error.data->hint), location};
    } catch (...) {
        const Exception exception = current_exception();
        leave(RollbackAndReleaseCurrentSubTransaction);
        return Report{.code = exception.code, .message = exception.message, .location = location};
    }
    leave(ReleaseCurrentSubTransaction);
    return std::nullopt;
}

void check_for_interrupts() {
    if (INTERRUPTS_PENDING_CONDITION()) {
        call([] { CHECK_FOR_INTERRUPTS(); });
    }
}

} // namespace strata::pg
