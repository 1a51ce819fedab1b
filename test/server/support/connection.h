// A libpq connection whose values are all text.
#pragma once

#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

struct pg_conn;

namespace strata::test {

// A value for $1, $2, ...: text, an integer, or std::nullopt for NULL. The server infers its type.
struct Parameter {
    Parameter(const char* value) : text(value) {}
    Parameter(const std::string& value) : text(value) {}
    Parameter(std::integral auto value) : text(std::to_string(value)) {}
    Parameter(std::nullopt_t) {}

    std::optional<std::string> text;
};

using Parameters = std::vector<Parameter>;
using Rows = std::vector<std::string>;

// What a statement returned, as psql would print it, except that NULL is "NULL".
struct Result {
    std::vector<std::vector<std::string>> cells; // [row][column]
    std::string tag;                             // "UPDATE 3"

    std::string value() const;                 // throws unless there is exactly one cell
    Rows column(std::size_t number = 0) const; // counted from 0
    Rows rows() const;                         // each row's cells, joined by "|"
};

// An error, a warning or a notice. Absent fields are empty; a lost connection has no SQLSTATE.
struct Report {
    std::string severity; // "ERROR", "FATAL", "WARNING", "NOTICE", ...
    std::string sqlstate;
    std::string message;
    std::string detail;
    std::string hint;
    std::string context;

    std::string text() const; // all of it, as psql would print it
};

std::ostream& operator<<(std::ostream& stream, const Report& report);

// Thrown when a statement fails that was expected to succeed.
struct SqlError : std::runtime_error {
    SqlError(Report failure, const std::string& sql);

    Report report;
};

// Without parameters, "sql" may hold several statements. They run as one transaction unless they
// say otherwise (so send a CALL that commits by itself), and the result is the last one's.
//
// One thread at a time may use a connection.
class Connection {
public:
    explicit Connection(std::string conninfo);
    Connection(Connection&& other) noexcept;
    Connection& operator=(Connection&& other) noexcept;
    ~Connection();

    Result exec(const std::string& sql, const Parameters& parameters = {});
    std::string value(const std::string& sql, const Parameters& parameters = {});
    long long number(const std::string& sql, const Parameters& parameters = {});
    Rows column(const std::string& sql, const Parameters& parameters = {});
    Rows rows(const std::string& sql, const Parameters& parameters = {});

    // Runs a statement that must fail, and throws if it succeeds.
    Report error(const std::string& sql, const Parameters& parameters = {});

    // Repeats a query until it returns true.
    void wait_until_true(const std::string& sql, const Parameters& parameters = {});

    // Starts a statement. Each send() is ended by wait() or wait_error(), the halves of exec()
    // and error(); the next five functions are for the time in between.
    void send(const std::string& sql, const Parameters& parameters = {});
    Result wait();
    Report wait_error();

    bool busy();
    void cancel();
    void terminate(); // by pg_terminate_backend; returns when the backend has gone

    // These return once the statement waits for a heavyweight lock, or shows a wait event such as
    // "PgSleep". They throw if it ends first.
    void wait_until_blocked();
    void wait_for_event(const std::string& event);

    // Runs COPY ... FROM STDIN with this data.
    Result copy(const std::string& sql, const std::string& data);

    // Loads a CSV file that has a header line, gzipped or not. "table" may have a column list.
    Result copy_csv(const std::string& table, const std::string& path);

    // These return what has arrived since they were last called.
    std::vector<Report> take_notices();
    Rows take_notifications(); // "channel|payload"

    // Another connection to the same database, as the same role or as one that has LOGIN.
    Connection connect() const;
    Connection connect_as(const std::string& role) const;

    void close();
    void reconnect(); // after close(), terminate(), a crash or a restart

    // How long a statement may stay silent before wait() gives up on it; at first, 120 seconds.
    void set_timeout(int seconds) { timeout_ = seconds; }

    int pid() const { return pid_; } // the backend's
    int server_version() const;      // 15, 16, ...
    const std::string& conninfo() const { return conninfo_; }

private:
    void receive_notices();
    void await_result();
    void watch_backend(const std::string& what, const std::string& condition);

    std::string conninfo_;
    pg_conn* handle_ = nullptr;
    int pid_ = 0;
    int timeout_ = 120;
    std::string sql_; // the statement last sent
    std::vector<Report> notices_;
};

// 'text' and "name", quoted for SQL.
std::string quote_literal(const std::string& text);
std::string quote_identifier(const std::string& name);

// " key='value'", quoted for a connection string, where it overrides an earlier value.
std::string conninfo_option(const std::string& key, const std::string& value);

} // namespace strata::test
