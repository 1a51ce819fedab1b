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

ErrorData* take_current_error(MemoryContext resume_in) {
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

void emit(int level, const Report& report) {
    call([&] {
        ereport(level, errcode(report.code), errmsg_internal("%s", report.message.c_str()),
                report.detail.empty() ? 0 : errdetail_internal("%s", report.detail.c_str()),
                report.hint.empty() ? 0 : errhint("%s", report.hint.c_str()));
    });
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
    int code = ERRCODE_INTERNAL_ERROR;
    char message[256];
    try {
        body();
        return;
    } catch (const Error& caught) {
        error = caught.data;
    } catch (const std::bad_alloc&) {
        code = ERRCODE_OUT_OF_MEMORY;
        strlcpy(message, "out of memory", sizeof(message));
    } catch (const std::exception& caught) {
        strlcpy(message, caught.what(), sizeof(message));
    } catch (...) {
        strlcpy(message, "unknown exception", sizeof(message));
    }
    if (error != nullptr) {
        ReThrowError(error);
    }
    ereport(ERROR, errcode(code), errmsg_internal("%s", message));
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

void assume(bool holds, const char* what, const char* function) {
    if (!holds) {
        raise({.code = ERRCODE_INTERNAL_ERROR,
               .message = fmt("{}() expected to be {}", function, what)});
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

std::optional<Report> attempt(Body body) {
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
        if (error.data->sqlerrcode == ERRCODE_QUERY_CANCELED) {
            throw;
        }
        return Report{error.data->sqlerrcode, or_empty(error.data->message),
                      or_empty(error.data->detail), or_empty(error.data->hint)};
    } catch (...) {
        leave(RollbackAndReleaseCurrentSubTransaction);
        throw;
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
