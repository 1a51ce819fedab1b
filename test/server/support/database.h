// A fresh database for each test case.
#pragma once

#include <cstddef>
#include <string>

#include "support/cluster.h"
#include "support/connection.h"

namespace strata::test {

// The cluster that the test cases of one process share, started on first use. It allows logical
// replication and prepared transactions. A test that stops, crashes or reconfigures a server
// makes a Cluster of its own.
Cluster& shared_cluster();

// Whether the server could CREATE EXTENSION this.
bool has_extension(const std::string& name);

// A new database with the extension created, and the superuser's connection to it.
class Database : public Connection {
public:
    // In the shared cluster. It is dropped at the end, together with its prepared transactions,
    // subscriptions and replication slots, and the roles that were created meanwhile.
    Database();

    // In a cluster of the test's own, where it stays.
    explicit Database(Cluster& cluster, const std::string& name = "test");

    Database(const Database&) = delete;
    Database& operator=(const Database&) = delete;
    ~Database();

    const std::string& name() const { return name_; }
    Cluster& cluster() const { return cluster_; }

private:
    void report_crash() const;
    void drop() const;

    Cluster& cluster_;
    std::string name_;
    bool shared_ = false;
    std::string earlier_roles_;
    std::size_t log_offset_ = 0;
};

} // namespace strata::test
