// Tests of the harness itself, which also show how each part of it is used.
#include "support/harness.h"

#include <unistd.h>

using namespace strata::test;

TEST_CASE("results and parameters are text", "[harness]") {
    Database db;
    CHECK(db.value("SELECT count(*) FROM pg_extension WHERE extname = 'pg_strata'") == "1");
    CHECK(db.rows("SELECT $1::text, $2::int, $3::date", {"it's", 7, std::nullopt}) ==
          Rows{"it's|7|NULL"});
    CHECK(db.column("SELECT generate_series(1, 3)") == Rows{"1", "2", "3"});
    CHECK(db.number("SELECT 1; SELECT -2") == -2);
    CHECK(db.value("SELECT " + quote_literal("'\\é")) == "'\\é");
    CHECK_THROWS_WITH(db.value("SELECT 1 WHERE false"), contains("expected one value"));
}

TEST_CASE("errors, notices and notifications keep their fields", "[harness]") {
    Database db;
    const Report error = db.error("DO $$ BEGIN RAISE NOTICE 'n'; RAISE SQLSTATE '22023' "
                                  "USING MESSAGE = 'm', DETAIL = 'd', HINT = 'h'; END $$");
    CHECK_THAT(error.text(), contains("ERROR:  22023: m\nDETAIL:  d\nHINT:  h\nCONTEXT:  PL/"));
    CHECK(db.take_notices().at(0).message == "n");
    CHECK(db.take_notices().empty());
    CHECK_THROWS_AS(db.exec("SELECT 1 / 0"), SqlError);
    CHECK_THROWS_WITH(db.error("SELECT 1"), contains("expected an error"));

    db.exec("LISTEN news; NOTIFY news, 'hello'");
    CHECK(db.take_notifications() == Rows{"news|hello"});
}

TEST_CASE("a blocked statement can be released, cancelled or terminated", "[harness]") {
    Database db;
    Connection other = db.connect();
    db.exec("SELECT pg_advisory_lock(1)");
    other.send("SELECT 1; SELECT pg_advisory_lock(1)");
    other.wait_until_blocked();

    SECTION("released") {
        db.exec("SELECT pg_advisory_unlock(1)");
        CHECK(other.wait().tag == "SELECT 1");
        other.send("SELECT 1");
        CHECK_THROWS_WITH(other.wait_until_blocked(), contains("but this ended"));
    }
    SECTION("cancelled") {
        other.cancel();
        CHECK(other.wait_error().sqlstate == "57014");
    }
    SECTION("terminated") {
        other.terminate();
        CHECK(other.wait_error().sqlstate == "57P01");
        other.reconnect();
    }
    CHECK(other.value("SELECT 1") == "1");
}

TEST_CASE("a database takes its roles and prepared transactions with it", "[harness]") {
    std::string name;
    {
        Database db;
        name = db.name();
        db.exec("CREATE ROLE \"O'Neil\" LOGIN; GRANT CREATE ON SCHEMA public TO \"O'Neil\"");
        Connection user = db.connect_as("O'Neil");
        user.exec("CREATE TABLE t ()");
        user.exec("BEGIN; LOCK t; PREPARE TRANSACTION 'left'");
    }
    Connection server = shared_cluster().connect();
    CHECK(server.number("SELECT count(*) FROM pg_database WHERE datname = $1", {name}) == 0);
    CHECK(server.number("SELECT count(*) FROM pg_roles WHERE rolname = $1", {"O'Neil"}) == 0);
}

TEST_CASE("COPY reads a gzipped data set", "[harness]") {
    SKIP_WITHOUT_DATA("flights.csv.gz");
    Database db;
    db.exec("CREATE UNLOGGED TABLE lines (line text)");
    CHECK(db.copy("COPY lines FROM STDIN", read_file(data_path("flights.csv.gz"))).tag ==
          "COPY 336777");
    CHECK_THROWS_AS(db.copy_csv("absent", data_path("airlines.csv")), SqlError);
    CHECK(db.value("SELECT 1") == "1");
}

TEST_CASE("a cluster recovers from crashes and leaves nothing behind", "[harness]") {
    std::string directory;
    {
        Cluster cluster({.settings = {"wal_level = minimal", "max_wal_senders = 0"}});
        directory = cluster.host();
        Database db(cluster);
        db.exec("CREATE TABLE t AS SELECT 1 AS n");
        db.send("UPDATE t SET n = 2; SELECT pg_sleep(60)");
        db.wait_for_event("PgSleep");
        cluster.kill_backend(db.pid());
        CHECK(db.wait_error().sqlstate.empty());

        cluster.crash();
        cluster.start();
        db.reconnect();
        CHECK(db.value("SELECT n FROM t") == "1");
        CHECK_THAT(cluster.log(), contains("automatic recovery in progress"));
    }
    CHECK(access(directory.c_str(), F_OK) != 0);
}

TEST_CASE("a standby follows its primary and can be promoted", "[harness]") {
    Cluster primary;
    Database db(primary);
    const Cluster standby({.standby_of = &primary});
    db.exec("CREATE TABLE t AS SELECT 1 AS n");
    standby.catch_up_with(primary);

    Connection copy = standby.connect(db.name());
    CHECK(copy.error("DELETE FROM t").sqlstate == "25006");
    standby.promote();
    CHECK(copy.exec("DELETE FROM t").tag == "DELETE 1");
}

TEST_CASE("client programs run against a cluster", "[harness]") {
    Database source;
    Database target;
    source.exec("CREATE TABLE t AS SELECT 1 AS n");
    const std::string dump = source.cluster().run({"pg_dump", "--table=t", source.name()});
    target.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", target.name()}, dump);
    CHECK(target.value("SELECT n FROM t") == "1");
    CHECK_THROWS_WITH(source.cluster().run({"pg_dump", "absent"}), contains("does not exist"));
}

TEST_CASE("pg_cron reaches the cluster that it runs in", "[harness]") {
    SKIP_WITHOUT_EXTENSION("pg_cron");
    const Cluster cluster({.settings = {"shared_preload_libraries = 'pg_cron'"}});
    Connection server = cluster.connect();
    server.exec("CREATE EXTENSION pg_cron; SELECT cron.schedule('@daily', 'SELECT 1')");
    CHECK(server.value("SELECT nodename FROM cron.job") == cluster.host());
}

TEST_CASE("pg_upgrade carries an older cluster over", "[harness]") {
    SKIP_WITHOUT_OLD_SERVER();
    Cluster old({.bindir = old_bindir()});
    Database(old).exec("CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS TABLE t; "
                       "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT n FROM v; END");
    Cluster cluster;
    cluster.upgrade_from(old);
    CHECK(cluster.connect("test").value("SELECT f()") == "1");
}
