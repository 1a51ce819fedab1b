// Mirrors a model into a file by following its change feed.
//
//     mirror CONNINFO MODEL FILE [--once]
//
// The file holds the rows, tab-separated as COPY writes them, under three lines that say where they
// came from: the model's OID, the version, and the column names. It is replaced in one step, so the
// rows and the version always agree and the program can be stopped at any moment. Without --once it
// goes on, and wakes whenever the server announces a version.
#include <libpq-fe.h>
#include <poll.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

struct SqlError : std::runtime_error {
    SqlError(const char* message, const char* code)
        : std::runtime_error(message), sqlstate(code == nullptr ? "" : code) {}

    std::string sqlstate;
};

class Server {
public:
    explicit Server(const char* conninfo) : connection_(PQconnectdb(conninfo), PQfinish) {
        if (PQstatus(connection_.get()) != CONNECTION_OK) {
            throw std::runtime_error(PQerrorMessage(connection_.get()));
        }
    }

    Result query(const std::string& sql, const std::vector<const char*>& values = {}) {
        Result result(PQexecParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()),
                                   nullptr, values.data(), nullptr, nullptr, 0),
                      PQclear);
        const ExecStatusType status = PQresultStatus(result.get());
        if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
            throw SqlError(PQerrorMessage(connection_.get()),
                           PQresultErrorField(result.get(), PG_DIAG_SQLSTATE));
        }
        return result;
    }

    // A notification is only a reason to look: the feed says what has happened.
    void await_notification() {
        while (!take_notifications()) {
            pollfd socket{.fd = PQsocket(connection_.get()), .events = POLLIN, .revents = 0};
            poll(&socket, 1, -1);
            if (PQconsumeInput(connection_.get()) == 0) {
                throw std::runtime_error(PQerrorMessage(connection_.get()));
            }
        }
    }

private:
    bool take_notifications() {
        bool any = false;
        while (PGnotify* notification = PQnotifies(connection_.get())) {
            PQfreemem(notification);
            any = true;
        }
        return any;
    }

    std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

struct Mirror {
    std::string model{};                  // its OID: another model of that name has other versions
    std::optional<std::string> version{}; // none until a snapshot has been read
    std::string columns{};
    std::map<std::string, std::int64_t> rows{}; // how many times each occurs
};

Mirror load(const std::string& path) {
    Mirror mirror;
    std::ifstream file(path);
    std::string version;
    if (std::getline(file, mirror.model) && std::getline(file, version) &&
        std::getline(file, mirror.columns)) {
        mirror.version = version;
        for (std::string row; std::getline(file, row);) {
            mirror.rows[row] += 1;
        }
    }
    return mirror;
}

void save(const Mirror& mirror, const std::string& path) {
    const std::string draft = path + ".new";
    std::ofstream file(draft);
    file << mirror.model << '\n' << *mirror.version << '\n' << mirror.columns << '\n';
    for (const auto& [row, count] : mirror.rows) {
        for (std::int64_t i = 0; i < count; ++i) {
            file << row << '\n';
        }
    }
    file.close();
    if (!file) {
        throw std::runtime_error("could not write " + draft + "\n");
    }
    std::filesystem::rename(draft, path);
}

std::string escaped(std::string_view text) {
    constexpr std::string_view kSpecial = "\\\t\n\r";
    constexpr std::string_view kLetters = "\\tnr";
    std::string result;
    for (const char c : text) {
        const std::size_t special = kSpecial.find(c);
        result += special == std::string_view::npos ? std::string{c}
                                                    : std::string{'\\', kLetters[special]};
    }
    return result;
}

// The feed's columns after the diff, as one line. `cell` gives the text of each.
template <typename Cell>
std::string line_of(const PGresult* feed, const Cell& cell) {
    std::string line = cell(1);
    for (int column = 2; column < PQnfields(feed); ++column) {
        line += '\t' + cell(column);
    }
    return line;
}

// Adds the diffs to the rows. False if those have other columns than the model has now.
bool apply_feed(const PGresult* feed, Mirror& mirror) {
    const std::string columns =
        line_of(feed, [&](int column) { return escaped(PQfname(feed, column)); });
    if (mirror.version && columns != mirror.columns) {
        return false;
    }
    mirror.columns = columns;
    for (int i = 0; i < PQntuples(feed); ++i) {
        const std::string row = line_of(feed, [&](int column) {
            return PQgetisnull(feed, i, column) != 0 ? "\\N" : escaped(PQgetvalue(feed, i, column));
        });
        if ((mirror.rows[row] += std::stoll(PQgetvalue(feed, i, 0))) == 0) {
            mirror.rows.erase(row);
        }
    }
    return true;
}

// Brings the mirror to the model's version, or says why it has to start again. The version is read
// in the feed's snapshot and not from its rows, of which row security may leave none.
std::optional<std::string> advance(Server& server, const char* model, Mirror& mirror) {
    const Result now = server.query(
        "SELECT $1::regclass::oid, $1::regclass, strata.version_at($1::regclass, 'infinity')",
        {model});
    const std::string oid = PQgetvalue(now.get(), 0, 0);
    const std::string quoted_name = PQgetvalue(now.get(), 0, 1);
    if (mirror.version && oid != mirror.model) {
        return "the model is another one";
    }
    try {
        const Result feed =
            server.query("SELECT diff, (data).* FROM strata.changes(NULL::" + quoted_name + ", $1)",
                         {mirror.version ? mirror.version->c_str() : nullptr});
        if (!apply_feed(feed.get(), mirror)) {
            return "the columns have changed";
        }
    } catch (const SqlError& error) {
        if (error.sqlstate == "55000" && mirror.version) {
            return "version " + *mirror.version + " is no longer kept";
        }
        if (error.sqlstate == "40001") {
            return "the snapshot expired while it was read";
        }
        throw;
    }
    mirror.model = oid;
    mirror.version = PQgetvalue(now.get(), 0, 2);
    return std::nullopt;
}

void catch_up(Server& server, const char* model, const std::string& path, Mirror& mirror) {
    for (;;) {
        const std::optional<std::string> before = mirror.version;
        server.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        const std::optional<std::string> obstacle = advance(server, model, mirror);
        server.query("ROLLBACK");
        if (!obstacle) {
            if (mirror.version != before) {
                save(mirror, path);
                std::cout << "at version " << *mirror.version << '\n' << std::flush;
            }
            return;
        }
        std::cout << *obstacle << ": starting again from a snapshot\n";
        mirror = {};
    }
}

} // namespace

int main(int argc, char** argv) {
    const bool once = argc == 5 && std::string_view(argv[4]) == "--once";
    if (argc != 4 && !once) {
        std::cerr << "usage: " << argv[0] << " CONNINFO MODEL FILE [--once]\n";
        return 2;
    }
    try {
        Server server(argv[1]);

        // Rows are matched by their text, which must not vary from one connection to the next.
        for (const char* setting : {"TimeZone = 'UTC'", "DateStyle = 'ISO'", "bytea_output = 'hex'",
                                    "IntervalStyle = 'postgres'", "extra_float_digits = 1"}) {
            server.query(std::string("SET ") + setting);
        }
        // Before the first read, so that no version can fall between the two.
        if (!once) {
            server.query("LISTEN strata");
        }
        Mirror mirror = load(argv[3]);
        for (;;) {
            catch_up(server, argv[2], argv[3], mirror);
            if (once) {
                return 0;
            }
            server.await_notification();
        }
    } catch (const std::exception& error) {
        std::cerr << error.what();
        return 1;
    }
}
