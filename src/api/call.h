// The C-ABI shim's tools: declaring an entry, reading its arguments, returning its rows.
#pragma once

#include "catalog/lags.h"
#include "catalog/update.h"
#include "pg/rows.h"
#include "pg/time.h"

namespace strata::api {

// A value on its way out, or NULL.
struct Cell {
    Datum value = 0;
    bool is_null = true;
};

Cell boolean(bool value);
Cell integer(std::int64_t value); // of any width; also a timestamptz
Cell relation(Oid value);
Cell text(std::string_view value);
Cell name(std::string_view value);
Cell span(core::Span value);
Cell period(core::Period value);

// NULL for an infinity.
Cell finite_time(core::Instant value);

template <typename T, typename Convert>
Cell maybe(const std::optional<T>& value, const Convert& convert) {
    return value ? convert(*value) : Cell{};
}

// One call of an SQL function. Arguments are known by their names in its declaration.
class Call {
public:
    explicit Call(FunctionCallInfo info) : info_(info) {}

    FunctionCallInfo info() const { return info_; }

    // Whether the function is declared with the argument, and whether it was given NULL for it.
    bool has(const char* argument) const { return find(argument) >= 0; }
    bool is_null(const char* argument) const { return info_->args[position_of(argument)].isnull; }

    // T is bool, int, std::int64_t (also for a timestamptz), Oid, core::Span, std::string (text or
    // name), or a vector of strings.
    template <typename T>
    std::optional<T> optional(const char* argument) const {
        const int position = position_of(argument);
        if (info_->args[position].isnull) {
            return std::nullopt;
        }
        T value{};
        read(position, argument, value);
        return value;
    }

    template <typename T>
    T required(const char* argument) const {
        std::optional<T> value = optional<T>(argument);
        if (!value) {
            refuse_null(argument);
        }
        return std::move(*value);
    }

    // The table whose row type the first argument has, as in f(NULL::daily_revenue).
    Oid relation_of_row_type() const;

    // For a function that returns a set. The second form is for a guarded body.
    void begin_rows();
    TupleDesc row_columns() const;
    void add_row(pg::FunctionRef<std::vector<Cell>()> cells) const;
    void add_row(Datum* values, bool* nulls) const;

    void returns(Cell result) { result_ = result; }

    // Runs an entry's body and gives the backend its result.
    static Datum run(FunctionCallInfo info, void (*body)(Call&));

private:
    int find(const char* argument) const; // -1 if there is none
    int position_of(const char* argument) const;
    [[noreturn]] static void refuse_null(const char* argument);

    template <typename T>
    void read(int position, const char* /*argument*/, T& value) const {
        value = static_cast<T>(info_->args[position].value);
    }
    void read(int position, const char* argument, core::Span& value) const;
    void read(int position, const char* argument, std::string& value) const;
    void read(int position, const char* argument, std::vector<std::string>& value) const;

    FunctionCallInfo info_;
    Cell result_{0, false};
    MemoryContext per_row_ = nullptr;

    // From the declaration, once an argument is asked for.
    mutable int count_ = 0;
    mutable Oid* types_ = nullptr;
    mutable char** names_ = nullptr;
};

} // namespace strata::api

// Version 15 defines PGDLLEXPORT as nothing, and the library hides its symbols.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

// Defines the C function strata_<name>. The block that follows is its body, with a Call& call.
#define STRATA_ENTRY(name)                                                                         \
    STRATA_DEFINE_ENTRY(                                                                           \
        name, (::strata::catalog::require_update_done(), ::strata::catalog::resume_lags()))

// The same, for a function that also works while the database awaits its update.
#define STRATA_ENTRY_BEFORE_UPDATE(name) STRATA_DEFINE_ENTRY(name, )

#define STRATA_DEFINE_ENTRY(name, check)                                                           \
    static void name##_body(::strata::api::Call& call);                                            \
    extern "C" {                                                                                   \
    PGDLLEXPORT Datum strata_##name(PG_FUNCTION_ARGS);                                             \
    PG_FUNCTION_INFO_V1(strata_##name);                                                            \
    Datum strata_##name(PG_FUNCTION_ARGS) {                                                        \
        return ::strata::api::Call::run(fcinfo, [](::strata::api::Call& call) {                    \
            check;                                                                                 \
            name##_body(call);                                                                     \
        });                                                                                        \
    }                                                                                              \
    }                                                                                              \
    static void name##_body([[maybe_unused]] ::strata::api::Call& call)
