// Where PostgreSQL's errors meet C++'s.
//
// ereport is a longjmp, which skips destructors; an exception that reaches C kills the server. So
// the backend enters C++ only through entry(), and C++ calls the backend only through call().
//
// A "guarded body" is a function that runs directly under call(). It may use the backend freely,
// and the longjmp then skips its frames. So whenever it calls the backend, no local variable or
// temporary in those frames may have a destructor. It may read and change objects that its caller
// owns, such as a vector of results, and it may throw.
//
// All other code may own what it likes, and must not let the backend raise. Destructors never call
// the backend: what a failure leaves open, the abort of the transaction closes.
#pragma once

#include "core/format.h"
#include "pg/function_ref.h"
#include "pg/postgres.h"

namespace strata::pg {

// A backend error on its way through C++ frames. Valid until the next one is thrown.
struct Error {
    ErrorData* data;
    bool is_confidential = false; // see confidentially()
};

// Runs a guarded body, and turns an error that it raises into an exception.
void call_void(Body body);

template <typename Callable>
auto call(const Callable& body) {
    using Result = decltype(body());
    if constexpr (std::is_void_v<Result>) {
        call_void(body);
    } else {
        static_assert(std::is_trivially_destructible_v<Result>, "a guarded body holds plain data");
        Result result{};
        call_void([&] { result = body(); });
        return result;
    }
}

// Runs C++ on the backend's behalf, and turns an exception into an error once it has unwound.
void entry(Body body);

// A place in the source, for the LOCATION line of a message.
struct Location {
    const char* file;
    int line;
    const char* function;

    // As a default argument or initializer, this is the place that omitted the value.
    static Location here(const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                         const char* function = __builtin_FUNCTION()) {
        return {file, line, function};
    }
};

// The extension's own reports quote values of rows only in their detail.
struct Report {
    int code = ERRCODE_SUCCESSFUL_COMPLETION;
    std::string message{};
    std::string detail{};
    std::string hint{};
    Location location = Location::here();

    bool message_may_quote = false; // it is somebody else's text, and may hold a value of a row
    bool is_confidential = false;   // it came out of confidentially()
};

// The report without any text that may quote a row.
Report redacted(Report report);

[[noreturn]] void raise(const Report& report);
void warn(const Report& report);
void notice(const Report& report);

// An assertion that is checked in every build. It raises an internal error.
void assume(bool holds, const char* what, const char* function = __builtin_FUNCTION(),
            Location location = Location::here());

// Adds a line of context to errors raised within the body.
void with_context(const std::string& context, Body body);

// Runs the body in a subtransaction. If it raises an error or throws an exception, rolls that back
// and returns the cause. Only this backend's own cancel or statement timeout goes on up. The body
// runs in the caller's memory context, so a failure frees nothing that the caller can still reach.
std::optional<Report> attempt(Body body, Location location = Location::here());

// For a background worker, outside any transaction: runs a body that begins and commits its own.
// If it fails, even by a cancel, aborts what is open, releases all locks and returns the cause.
std::optional<Report> attempt_transactions(Body body, Location location = Location::here());

// Runs a body that works on rows which the caller may not see. The client gets its errors and the
// extension's own notices redacted, and no other notice. attempt() still gives the full text, for a
// log, and marks it so that it is redacted if it is raised again.
void confidentially(Body body);
bool is_confidential();

void check_for_interrupts();

// Sets a variable for as long as it lives.
template <typename T>
class Override {
public:
    Override(T& variable, T value) : variable_(variable), saved_(std::exchange(variable, value)) {}
    Override(const Override&) = delete;
    Override& operator=(const Override&) = delete;
    ~Override() { variable_ = saved_; }

private:
    T& variable_;
    T saved_;
};

} // namespace strata::pg
