// Throwaway servers.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "support/connection.h"
#include "support/process.h"

namespace strata::test {

class Cluster;

// Lines of postgresql.conf.
using Settings = std::vector<std::string>;

//     Cluster minimal({.settings = {"wal_level = minimal", "max_wal_senders = 0"}});
//     Cluster standby({.standby_of = &primary});
//     Cluster old({.bindir = old_bindir()});
struct ClusterOptions {
    // These override the defaults: fsync and autovacuum off, time zone UTC.
    Settings settings{};

    // Another server's programs, in place of those under test.
    std::string bindir{};

    // Clusters are copies of one template, and so share a system identifier. With this, initdb
    // runs anew, which takes about a second.
    bool own_identity = false;

    // Start as a streaming standby of this cluster, with its settings.
    const Cluster* standby_of = nullptr;
};

// A server that listens on a Unix socket in a directory of its own, and trusts every role. Its
// superuser is "postgres", its encoding UTF8 and its locale C. The constructor starts it; the
// destructor stops and removes it. Start it from the main thread.
class Cluster {
public:
    explicit Cluster(const ClusterOptions& options = {});

    void start();
    void stop();
    void restart();

    // Stops without a checkpoint, so that start() has to replay WAL.
    void crash();

    // Sends kill -9 to one of this server's backends, and returns when the server has recovered.
    // Every connection is then broken; see Connection::reconnect().
    void kill_backend(int pid);

    // Adds settings, which apply from the next start.
    void configure(const Settings& settings);

    // For a standby: waits until it has replayed all that the primary has committed.
    void catch_up_with(const Cluster& primary) const;
    void promote() const;

    // Replaces this unused cluster's contents with old's, by pg_upgrade. Leaves old stopped.
    void upgrade_from(Cluster& old);

    Connection connect(const std::string& database = "postgres",
                       const std::string& role = "postgres") const;
    std::string conninfo(const std::string& database = "postgres",
                         const std::string& role = "postgres") const;

    // Runs one of the server's client programs against it, as "postgres" unless the arguments say
    // otherwise. Returns its output, or throws that if it fails.
    //
    //     source.run({"pg_dump", "-Fc", "-f", source.path("dump"), "test"});
    //     target.run({"psql", "-X", "-v", "ON_ERROR_STOP=1", "test"}, script);
    //
    // It runs as the server's operating system user, who can reach every cluster's path() but
    // perhaps not the repository. launch() does not wait, and leaves the exit status to the caller.
    std::string run(const Command& command, const std::string& input = "") const;
    Process launch(const Command& command, const std::string& input = "") const;

    // A name in the cluster's directory, for a dump or the like. path("data") is PGDATA.
    std::string path(const std::string& name) const;

    // Creates a directory there that the server may write to, as a tablespace needs.
    std::string make_directory(const std::string& name) const;

    // What postgres_fdw or a subscription needs to reach the server.
    const std::string& host() const { return directory_.path; }
    static constexpr int port = 5432;

    // The server's log, from a byte offset on.
    std::string log(std::size_t offset = 0) const;

    void wait_until_ready();

private:
    struct TemporaryDirectory {
        TemporaryDirectory();
        TemporaryDirectory(const TemporaryDirectory&) = delete;
        TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
        ~TemporaryDirectory();

        std::string path;
    };

    void create_data_directory(const ClusterOptions& options) const;
    void shut_down(int signal);

    std::string bindir_;
    TemporaryDirectory directory_;
    std::optional<Process> postmaster_; // last, so that it ends before its directory is removed
};

// The programs of a second, older server that also has the extension, or "" if there is none.
// scripts/test provides one when OLD_PG_CONFIG is set.
std::string old_bindir();

} // namespace strata::test
