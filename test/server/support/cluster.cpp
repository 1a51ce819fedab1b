#include "support/cluster.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <libpq-fe.h>
#include <stdexcept>

#include "support/files.h"
#include "support/poll.h"

namespace strata::test {
namespace {

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::string default_bindir() {
    std::string bindir = environment("STRATA_BINDIR");
    if (bindir.empty()) {
        throw std::runtime_error("STRATA_BINDIR is not set: run this through scripts/test");
    }
    return bindir;
}

// Some minor releases, such as 15.20, keep a version in each column's options. pg_upgrade from one
// of them fails if the new server, such as 18.6, was released earlier and rejects that option.
bool has_column_versions(const Cluster& cluster) {
    return cluster.connect().number("SELECT count(*) FROM pg_attribute, unnest(attoptions) o "
                                    "WHERE starts_with(o, 'pg_attver=')") > 0;
}

void remove_column_versions(const Cluster& cluster) {
    for (const std::string& database :
         cluster.connect().column("SELECT datname FROM pg_database WHERE datallowconn")) {
        cluster.connect(database).exec(
            "UPDATE pg_attribute SET attoptions = (SELECT array_agg(o) FROM unnest(attoptions) o "
            "WHERE NOT starts_with(o, 'pg_attver=')) WHERE attrelid >= 16384");
    }
}

// pg_upgrade says only which file holds the cause, and that file is about to be removed.
std::string upgrade_failures(const std::string& data_directory) {
    std::string failures;
    for (const auto& file : std::filesystem::recursive_directory_iterator(data_directory)) {
        const std::string name = file.path().filename();
        if (name.ends_with(".txt")) {
            failures += read_file(file.path());
        } else if (name.starts_with("pg_upgrade_dump_") && name.ends_with(".log")) {
            const std::string log = read_file(file.path());
            failures += log.substr(std::min(log.find("error:"), log.size()));
        }
    }
    return failures;
}

} // namespace

std::string old_bindir() {
    return environment("STRATA_OLD_BINDIR");
}

Cluster::TemporaryDirectory::TemporaryDirectory()
    : path(std::filesystem::temp_directory_path() / "cluster.XXXXXX") {
    if (mkdtemp(path.data()) == nullptr) {
        throw std::runtime_error("could not create " + path);
    }
    give_to_server_user(path);
}

Cluster::TemporaryDirectory::~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
}

Cluster::Cluster(const ClusterOptions& options)
    : bindir_(options.bindir.empty() ? default_bindir() : options.bindir) {
    create_data_directory(options);
    if (options.standby_of == nullptr) {
        configure({"fsync = off", "autovacuum = off", "timezone = 'UTC'", "log_timezone = 'UTC'"});
    }
    // Unless it is told otherwise, pg_cron connects to whatever server listens on localhost.
    configure({"listen_addresses = ''", "port = " + std::to_string(port),
               "unix_socket_directories = " + quote_literal(host()),
               "cron.host = " + quote_literal(host())});
    configure(options.settings);
    start();
}

void Cluster::create_data_directory(const ClusterOptions& options) const {
    const std::string initialized = environment("STRATA_TEMPLATE");
    if (options.standby_of != nullptr) {
        options.standby_of->run({"pg_basebackup", "--pgdata", path("data"), "--checkpoint=fast",
                                 "--write-recovery-conf", "--no-sync", "--no-manifest"});
    } else if (options.own_identity || !options.bindir.empty() || initialized.empty()) {
        run({"initdb", "--pgdata", path("data"), "--username=postgres", "--auth=trust",
             "--encoding=UTF8", "--no-locale", "--no-sync"});
    } else {
        Process({"cp", "--archive", initialized, path("data")}).finish();
    }
}

void Cluster::configure(const Settings& settings) {
    for (const std::string& line : settings) {
        append_file(path("data/postgresql.conf"), line + "\n");
    }
}

void Cluster::start() {
    if (postmaster_) {
        throw std::runtime_error("the server is already running");
    }
    postmaster_.emplace(
        Command{bindir_ + "/postgres", "-D", path("data")},
        ProcessOptions{.directory = host(), .log = path("log"), .as_server_user = true});
    wait_until_ready();
}

void Cluster::wait_until_ready() {
    wait_until("the server to accept connections", [this] {
        if (!postmaster_ || !postmaster_->running()) {
            postmaster_.reset();
            throw std::runtime_error("the server is not running; its log says:\n" + log());
        }
        return PQping(conninfo().c_str()) == PQPING_OK;
    });
}

void Cluster::shut_down(int signal) {
    if (postmaster_) {
        postmaster_->signal(signal);
        wait_until("the server to stop", [this] { return !postmaster_->running(); });
        postmaster_.reset();
    }
}

void Cluster::stop() {
    shut_down(SIGINT);
}

void Cluster::crash() {
    shut_down(SIGQUIT);
}

void Cluster::restart() {
    stop();
    start();
}

void Cluster::kill_backend(int pid) {
    if (connect().number("SELECT count(*) FROM pg_stat_activity WHERE pid = $1", {pid}) != 1) {
        throw std::runtime_error(std::to_string(pid) + " is not a backend of this server");
    }
    const std::size_t offset = log().size();
    kill(pid, SIGKILL);

    // For a moment the server still accepts connections, so a ping alone would prove nothing.
    wait_until("the server to notice the crash",
               [&] { return log(offset).find("terminated by signal 9") != std::string::npos; });
    wait_until_ready();
}

void Cluster::catch_up_with(const Cluster& primary) const {
    // A synchronous commit flushes all the WAL before it, asynchronous commits included.
    Connection source = primary.connect();
    source.exec("SET synchronous_commit = local; SELECT pg_logical_emit_message(true, '', '')");
    connect().wait_until_true("SELECT pg_last_wal_replay_lsn() >= $1",
                              {source.value("SELECT pg_current_wal_flush_lsn()")});
}

void Cluster::promote() const {
    Connection standby = connect();
    standby.exec("SELECT pg_promote(wait => false)");
    standby.wait_until_true("SELECT NOT pg_is_in_recovery()");
}

void Cluster::upgrade_from(Cluster& old) {
    if (has_column_versions(old) && !has_column_versions(*this)) {
        remove_column_versions(old);
    }

    // pg_upgrade wants the two to agree on checksums, whose default changed in PostgreSQL 18.
    const std::string checksums = old.connect().value("SHOW data_checksums");
    const bool agree = connect().value("SHOW data_checksums") == checksums;
    old.stop();
    stop();
    if (!agree) {
        run({"pg_checksums", checksums == "on" ? "--enable" : "--disable", "--no-sync",
             path("data")});
    }
    Process upgrade =
        launch({"pg_upgrade", "--no-sync", "--socketdir", host(), "--old-bindir", old.bindir_,
                "--old-datadir", old.path("data"), "--new-datadir", path("data")});
    if (upgrade.wait() != 0) {
        throw std::runtime_error(upgrade.output() + upgrade_failures(path("data")));
    }
    start();
}

std::string Cluster::conninfo(const std::string& database, const std::string& role) const {
    return "port=" + std::to_string(port) + conninfo_option("host", host()) +
           conninfo_option("dbname", database) + conninfo_option("user", role);
}

Connection Cluster::connect(const std::string& database, const std::string& role) const {
    return Connection(conninfo(database, role));
}

Process Cluster::launch(const Command& command, const std::string& input) const {
    Command line{"env",
                 "HOME=" + host(),
                 "PGHOST=" + host(),
                 "PGPORT=" + std::to_string(port),
                 "PGUSER=postgres",
                 bindir_ + "/" + command.at(0)};
    line.insert(line.end(), command.begin() + 1, command.end());
    return Process(line, {.input = input, .directory = host(), .as_server_user = true});
}

std::string Cluster::run(const Command& command, const std::string& input) const {
    Process program = launch(command, input);
    if (program.wait() != 0) {
        throw std::runtime_error(command[0] + " failed:\n" + program.output());
    }
    return program.output();
}

std::string Cluster::path(const std::string& name) const {
    return host() + "/" + name;
}

std::string Cluster::make_directory(const std::string& name) const {
    std::filesystem::create_directory(path(name));
    give_to_server_user(path(name));
    return path(name);
}

std::string Cluster::log(std::size_t offset) const {
    return read_file(path("log")).substr(offset);
}

} // namespace strata::test
