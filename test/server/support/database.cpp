#include "support/database.h"

#include <cstdio>

namespace strata::test {
namespace {

std::string unused_name() {
    static int count = 0;
    return "test_" + std::to_string(++count);
}

std::string create_database(const Cluster& cluster, const std::string& name) {
    cluster.connect().exec("CREATE DATABASE " + quote_identifier(name));
    return cluster.conninfo(name);
}

// Runs each statement that the query returns.
void exec_each(Connection& connection, const std::string& query, const Parameters& parameters) {
    for (const std::string& statement : connection.column(query, parameters)) {
        connection.exec(statement);
    }
}

} // namespace

Cluster& shared_cluster() {
    static Cluster cluster({.settings = {"wal_level = logical", "max_prepared_transactions = 10"}});
    return cluster;
}

bool has_extension(const std::string& name) {
    return shared_cluster().connect().number(
               "SELECT count(*) FROM pg_available_extensions WHERE name = $1", {name}) == 1;
}

Database::Database(Cluster& cluster, const std::string& name)
    : Connection(create_database(cluster, name)), cluster_(cluster), name_(name) {
    exec("CREATE EXTENSION pg_strata");
    take_notices();
}

Database::Database() : Database(shared_cluster(), unused_name()) {
    earlier_roles_ = value("SELECT array_agg(oid) FROM pg_roles");
    log_offset_ = cluster_.log().size();
    shared_ = true;
}

Database::~Database() {
    if (!shared_) {
        return;
    }
    close();
    try {
        report_crash();
        cluster_.wait_until_ready();
        drop();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "could not clean up database %s: %s\n", name_.c_str(), error.what());
    }
}

void Database::report_crash() const {
    const std::string log = cluster_.log(log_offset_);
    if (log.find("terminated by signal") != std::string::npos) {
        std::fprintf(stderr, "the server crashed; its log says:\n%s", log.c_str());
    }
}

void Database::drop() const {
    Connection inside = cluster_.connect(name_);
    inside.exec("SET default_transaction_read_only = off");
    exec_each(inside,
              "SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts "
              "WHERE database = $1",
              {name_});
    exec_each(inside,
              "SELECT format('ALTER SUBSCRIPTION %1$I DISABLE; "
              "ALTER SUBSCRIPTION %1$I SET (slot_name = NONE); DROP SUBSCRIPTION %1$I', subname) "
              "FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = $1",
              {name_});
    inside.close();

    // DROP DATABASE drops idle replication slots, but refuses active ones.
    Connection outside = cluster_.connect();
    outside.wait_until_true("SELECT count(pg_terminate_backend(pid)) = 0 FROM pg_stat_activity "
                            "WHERE datname = $1",
                            {name_});
    outside.exec("DROP DATABASE " + quote_identifier(name_) + " WITH (FORCE)");

    // A role that another database still uses is left to that one, if it is the older of the two.
    exec_each(outside,
              "SELECT format('DROP ROLE %I', rolname) FROM pg_roles WHERE oid <> ALL ($1) "
              "AND oid NOT IN (SELECT refobjid FROM pg_shdepend) ORDER BY oid DESC",
              {earlier_roles_});
}

} // namespace strata::test
