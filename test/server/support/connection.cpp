#include "support/connection.h"

#include <array>
#include <cerrno>
#include <libpq-fe.h>
#include <memory>
#include <ostream>
#include <poll.h>
#include <unistd.h>
#include <utility>

#include "support/files.h"
#include "support/poll.h"

namespace strata::test {
namespace {

using ResultHandle = std::unique_ptr<PGresult, decltype(&PQclear)>;

Report to_report(const PGresult* result) {
    const auto field = [result](int code, const char* otherwise = "") -> std::string {
        const char* text = PQresultErrorField(result, code);
        return text != nullptr ? text : otherwise;
    };
    return {.severity = field(PG_DIAG_SEVERITY_NONLOCALIZED, "FATAL"),
            .sqlstate = field(PG_DIAG_SQLSTATE),
            .message = field(PG_DIAG_MESSAGE_PRIMARY, PQresultErrorMessage(result)),
            .detail = field(PG_DIAG_MESSAGE_DETAIL),
            .hint = field(PG_DIAG_MESSAGE_HINT),
            .context = field(PG_DIAG_CONTEXT)};
}

Report connection_failure(const PGconn* handle) {
    Report report;
    report.severity = "FATAL";
    report.message = PQerrorMessage(handle);
    return report;
}

Result to_result(PGresult* source) {
    Result result{.cells = {}, .tag = PQcmdStatus(source)};
    for (int row = 0; row < PQntuples(source); ++row) {
        auto& cells = result.cells.emplace_back();
        for (int column = 0; column < PQnfields(source); ++column) {
            const bool is_null = PQgetisnull(source, row, column) != 0;
            cells.emplace_back(is_null ? "NULL" : PQgetvalue(source, row, column));
        }
    }
    return result;
}

std::string enclose(const std::string& text, char quote, char escape) {
    std::string quoted(1, quote);
    for (const char character : text) {
        if (character == quote || character == escape) {
            quoted += escape;
        }
        quoted += character;
    }
    return quoted + quote;
}

} // namespace

std::string quote_literal(const std::string& text) {
    return enclose(text, '\'', '\'');
}

std::string quote_identifier(const std::string& name) {
    return enclose(name, '"', '"');
}

std::string conninfo_option(const std::string& key, const std::string& value) {
    return " " + key + "=" + enclose(value, '\'', '\\');
}

std::string Result::value() const {
    if (cells.size() != 1 || cells[0].size() != 1) {
        throw std::runtime_error("expected one value, but got " + std::to_string(cells.size()) +
                                 " rows" + (cells.empty() ? "" : ", the first being " + rows()[0]));
    }
    return cells[0][0];
}

Rows Result::column(std::size_t number) const {
    Rows values;
    for (const auto& row : cells) {
        values.push_back(row.at(number));
    }
    return values;
}

Rows Result::rows() const {
    Rows lines;
    for (const auto& row : cells) {
        std::string& line = lines.emplace_back();
        for (std::size_t column = 0; column < row.size(); ++column) {
            line += (column > 0 ? "|" : "") + row[column];
        }
    }
    return lines;
}

std::string Report::text() const {
    const auto line = [](const std::string& label, const std::string& field) {
        return field.empty() ? "" : "\n" + label + ":  " + field;
    };
    return severity + ":  " + (sqlstate.empty() ? "" : sqlstate + ": ") + message +
           line("DETAIL", detail) + line("HINT", hint) + line("CONTEXT", context);
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
    return stream << report.text();
}

SqlError::SqlError(Report failure, const std::string& sql)
    : std::runtime_error(failure.text() + (sql.empty() ? "" : "\nSTATEMENT:  " + sql)),
      report(std::move(failure)) {
}

Connection::Connection(std::string conninfo) : conninfo_(std::move(conninfo)) {
    reconnect();
}

Connection::Connection(Connection&& other) noexcept {
    *this = std::move(other);
}

Connection& Connection::operator=(Connection&& other) noexcept {
    close();
    conninfo_ = std::move(other.conninfo_);
    handle_ = std::exchange(other.handle_, nullptr);
    pid_ = other.pid_;
    timeout_ = other.timeout_;
    sql_ = std::move(other.sql_);
    notices_ = std::move(other.notices_);
    receive_notices();
    return *this;
}

Connection::~Connection() {
    close();
}

void Connection::close() {
    PQfinish(std::exchange(handle_, nullptr));
}

void Connection::reconnect() {
    close();
    handle_ = PQconnectdb(conninfo_.c_str());
    if (PQstatus(handle_) != CONNECTION_OK) {
        const Report failure = connection_failure(handle_);
        close();
        throw SqlError(failure, "");
    }
    pid_ = PQbackendPID(handle_);
    receive_notices();
}

void Connection::receive_notices() {
    const auto receiver = [](void* self, const PGresult* notice) {
        static_cast<Connection*>(self)->notices_.push_back(to_report(notice));
    };
    PQsetNoticeReceiver(handle_, receiver, this);
}

Connection Connection::connect() const {
    return Connection(conninfo_);
}

Connection Connection::connect_as(const std::string& role) const {
    return Connection(conninfo_ + conninfo_option("user", role));
}

int Connection::server_version() const {
    return PQserverVersion(handle_) / 10000;
}

Result Connection::exec(const std::string& sql, const Parameters& parameters) {
    send(sql, parameters);
    return wait();
}

std::string Connection::value(const std::string& sql, const Parameters& parameters) {
    return exec(sql, parameters).value();
}

long long Connection::number(const std::string& sql, const Parameters& parameters) {
    const std::string text = value(sql, parameters);
    if (text.empty() || text.find_first_not_of("-0123456789") != std::string::npos) {
        throw std::runtime_error("expected an integer, but got " + text + " from: " + sql);
    }
    return std::stoll(text);
}

Rows Connection::column(const std::string& sql, const Parameters& parameters) {
    return exec(sql, parameters).column();
}

Rows Connection::rows(const std::string& sql, const Parameters& parameters) {
    return exec(sql, parameters).rows();
}

Report Connection::error(const std::string& sql, const Parameters& parameters) {
    send(sql, parameters);
    return wait_error();
}

void Connection::wait_until_true(const std::string& sql, const Parameters& parameters) {
    wait_until(sql, [&] { return column(sql, parameters) == Rows{"t"}; });
}

void Connection::send(const std::string& sql, const Parameters& parameters) {
    std::vector<const char*> values;
    for (const Parameter& parameter : parameters) {
        values.push_back(parameter.text ? parameter.text->c_str() : nullptr);
    }
    const int count = static_cast<int>(values.size());
    const int sent = count == 0 ? PQsendQuery(handle_, sql.c_str())
                                : PQsendQueryParams(handle_, sql.c_str(), count, nullptr,
                                                    values.data(), nullptr, nullptr, 0);
    if (sent == 0) {
        throw SqlError(connection_failure(handle_), sql);
    }
    sql_ = sql;
}

bool Connection::busy() {
    return PQconsumeInput(handle_) != 0 && PQisBusy(handle_) != 0;
}

void Connection::await_result() {
    // Parse what has arrived before reading on, or a FATAL would be lost to the end of file.
    while (PQisBusy(handle_) != 0 && busy()) {
        pollfd socket{.fd = PQsocket(handle_), .events = POLLIN, .revents = 0};
        if (TEMP_FAILURE_RETRY(poll(&socket, 1, timeout_ * 1000)) == 0) {
            throw std::runtime_error("timed out waiting for: " + sql_);
        }
    }
}

Result Connection::wait() {
    Result last;
    std::optional<Report> failure;
    for (;;) {
        await_result();
        const ResultHandle result(PQgetResult(handle_), PQclear);
        if (!result) {
            break;
        }
        const ExecStatusType status = PQresultStatus(result.get());
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
            throw std::runtime_error("unexpected COPY in: " + sql_);
        }
        if (status != PGRES_FATAL_ERROR) {
            last = to_result(result.get());
        } else if (!failure) {
            failure = to_report(result.get());
        }
    }
    if (failure) {
        throw SqlError(*failure, sql_);
    }
    return last;
}

Report Connection::wait_error() {
    try {
        wait();
    } catch (const SqlError& error) {
        return error.report;
    }
    throw std::runtime_error("expected an error from: " + sql_);
}

void Connection::cancel() {
    const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(handle_),
                                                                     PQfreeCancel);
    std::array<char, 256> reason{};
    if (PQcancel(request.get(), reason.data(), reason.size()) == 0) {
        throw std::runtime_error(std::string("could not cancel: ") + reason.data());
    }
}

void Connection::terminate() {
    Connection observer = connect_as("postgres");
    observer.exec("SELECT pg_terminate_backend($1)", {pid_});
    observer.wait_until_true("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = $1", {pid_});
}

void Connection::watch_backend(const std::string& what, const std::string& condition) {
    Connection observer = connect_as("postgres");
    const std::string query = "SELECT FROM pg_stat_activity WHERE pid = $1 AND " + condition;
    wait_until(what + " in: " + sql_, [&] {
        if (!observer.rows(query, {pid_}).empty()) {
            return true;
        }
        if (!busy()) {
            wait();
            throw std::runtime_error("expected " + what + ", but this ended: " + sql_);
        }
        return false;
    });
}

void Connection::wait_until_blocked() {
    watch_backend("a wait for a lock", "pg_blocking_pids(pid) <> '{}'");
}

void Connection::wait_for_event(const std::string& event) {
    watch_backend("the wait event " + event, "wait_event = " + quote_literal(event));
}

Result Connection::copy(const std::string& sql, const std::string& data) {
    send(sql);
    await_result();
    const ResultHandle start(PQgetResult(handle_), PQclear);
    if (PQresultStatus(start.get()) != PGRES_COPY_IN) {
        wait();
        throw SqlError(to_report(start.get()), sql);
    }
    if (PQputCopyData(handle_, data.data(), static_cast<int>(data.size())) != 1 ||
        PQputCopyEnd(handle_, nullptr) != 1) {
        throw SqlError(connection_failure(handle_), sql);
    }
    return wait();
}

Result Connection::copy_csv(const std::string& table, const std::string& path) {
    return copy("COPY " + table + " FROM STDIN (FORMAT csv, HEADER)", read_file(path));
}

std::vector<Report> Connection::take_notices() {
    busy();
    return std::exchange(notices_, {});
}

Rows Connection::take_notifications() {
    busy();
    Rows notifications;
    while (PGnotify* notification = PQnotifies(handle_)) {
        notifications.push_back(std::string(notification->relname) + "|" + notification->extra);
        PQfreemem(notification);
    }
    return notifications;
}

} // namespace strata::test
