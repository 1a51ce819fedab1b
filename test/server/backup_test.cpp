// Models, their progress and their tracking survive pg_dump and pg_upgrade.
#include <atomic>
#include <future>

#include "support/features.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

// Another cluster, whose OIDs are not those of the shared one.
Cluster& new_cluster() {
    static Cluster cluster;
    return cluster;
}

// A database there without the extension.
std::string empty_database(const std::string& owner = "postgres") {
    static int count = 0;
    const std::string name = "restored_" + std::to_string(++count);
    Connection server = new_cluster().connect();
    server.exec("CREATE DATABASE " + name + " OWNER " + owner);
    server.exec("SELECT lo_unlink(lo_create(0)) FROM generate_series(1, 1000)");
    return name;
}

std::string run_script(const std::string& database, const std::string& script,
                       const std::string& role = "postgres") {
    return new_cluster().run(
        {"psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", "--username", role, database}, script);
}

Connection restored_from(const std::string& dump) {
    const std::string name = empty_database();
    run_script(name, dump);
    return new_cluster().connect(name);
}

std::string dump_of(const Database& db, Command options = {}) {
    options.insert(options.begin(), {"pg_dump", "--dbname", db.name()});
    return db.cluster().run(options);
}

// Readings feed a swapped model of days, which feeds one of weeks.
void create_chain(Connection& db) {
    db.exec(R"(
        CREATE TABLE readings AS SELECT date '2024-01-01' + n AS day, 1 AS n
            FROM generate_series(0, 13) n;
        SELECT strata.create_model('days', 'SELECT day, sum(n) AS n FROM readings GROUP BY 1',
            'day', '1 day', '2024-01-01', stop => '2024-01-15', track => true, publish => 'swap');
        SELECT strata.create_model('weeks',
            $$ SELECT date_trunc('week', day)::date AS week, sum(n) AS n FROM days GROUP BY 1 $$,
            'week', '7 days', '2024-01-01', stop => '2024-01-15', track => false);
        SELECT strata.refresh('weeks'))");
}

void check_chain(Connection& db) {
    CHECK(db.rows("TABLE days ORDER BY 1") ==
          db.rows("SELECT day, sum(n) FROM readings GROUP BY 1 ORDER BY 1"));
    CHECK(db.rows("TABLE weeks ORDER BY 1") ==
          db.rows("SELECT date_trunc('week', day)::date, sum(n) FROM readings GROUP BY 1 "
                  "ORDER BY 1"));
}

} // namespace

TEST_CASE("a dump restored into a new cluster carries on where it left off", "[backup]") {
    Database source;
    load_features(source.cluster(), source.name());
    const std::string name = empty_database();
    const std::string archive = source.cluster().path(source.name() + ".dump");

    SECTION("plain") {
        CHECK(run_script(name, dump_of(source)).find("WARNING") == std::string::npos);
    }
    SECTION("in parallel") {
        dump_of(source, {"--format=directory", "--jobs=3", "--no-sync", "--file", archive});
        CHECK(new_cluster().run({"pg_restore", "--jobs=4", "--dbname", name, archive}).empty());
    }
    SECTION("with --clean, over a database that has moved on") {
        dump_of(source, {"--format=custom", "--no-sync", "--file", archive});
        new_cluster().run({"pg_restore", "--single-transaction", "--dbname", name, archive});
        new_cluster().connect(name).exec("UPDATE orders SET amount = 1; "
                                         "SELECT strata.refresh('daily', '2024-01-12')");
        new_cluster().run({"pg_restore", "--clean", "--dbname", name, archive});
    }
    Connection copy = new_cluster().connect(name);
    CHECK(describe_features(copy) == describe_features(source));
    CHECK(faults_in_carrying_on(copy) == kNone);
}

TEST_CASE("a database's owner dumps and restores without being a superuser", "[backup]") {
    Database source;
    source.exec("DROP EXTENSION pg_strata; CREATE ROLE keeper LOGIN; ALTER DATABASE " +
                source.name() + " OWNER TO keeper");
    load_features(source.cluster(), source.name(), "keeper");

    new_cluster().connect().exec("CREATE ROLE keeper LOGIN");
    const std::string name = empty_database("keeper");
    const std::string output = run_script(name, dump_of(source, {"--username=keeper"}), "keeper");
    CHECK(output.find("WARNING") == std::string::npos);

    Connection copy = new_cluster().connect(name, "keeper");
    CHECK(describe_features(copy) == describe_features(source));
    CHECK(faults_in_carrying_on(copy) == kNone);
}

TEST_CASE("a swap between a dump's snapshot and its locks leaves nothing stale", "[backup]") {
    Database source;
    create_chain(source);
    const std::string correction = "UPDATE readings SET n = 5 WHERE day = '2024-01-03'";

    // If the dump has the correction, "days" finds nothing to change and so tells nobody. If it has
    // not, "days" holds a row that its source does not account for.
    const bool has_correction = GENERATE(true, false);
    if (has_correction) {
        source.exec(correction);
    }
    Connection dumper = source.connect();
    dumper.exec("BEGIN ISOLATION LEVEL REPEATABLE READ");
    const std::string snapshot = dumper.value("SELECT pg_export_snapshot()");
    source.exec(correction);
    REQUIRE(source.value("SELECT method FROM strata.refresh('days')") == "swap");

    Connection copy = restored_from(dump_of(source, {"--snapshot", snapshot}));
    REQUIRE(copy.rows("SELECT (SELECT sum(n) FROM days), (SELECT sum(n) FROM weeks)") ==
            Rows{"18|14"});
    copy.exec("CALL strata.run()");
    check_chain(copy);
    CHECK(copy.column("SELECT DISTINCT state FROM strata.status") == Rows{"current"});
}

TEST_CASE("dumps taken while refreshes go on restore to the right rows", "[backup]") {
    Database source;
    create_chain(source);
    std::vector<std::string> dumps;
    {
        std::atomic<bool> done = false;
        auto refresher = std::async(std::launch::async, [&done, db = source.connect()]() mutable {
            for (int round = 0; !done; ++round) {
                db.exec("UPDATE readings SET n = n + 1 WHERE day = date '2024-01-01' + $1::int",
                        {round % 14});
                db.exec("CALL strata.run()");
            }
        });
        CHECK_NOTHROW(dumps = {dump_of(source), dump_of(source)});
        done = true;
        refresher.get();
    }
    for (const std::string& dump : dumps) {
        Connection copy = restored_from(dump);
        copy.exec("CALL strata.run()");
        check_chain(copy);
    }
}

TEST_CASE("a partial dump does what the guide says", "[backup]") {
    Database source;
    create_chain(source);

    SECTION("the schema alone holds tables that are not models") {
        Connection copy = restored_from(dump_of(source, {"--schema-only"}));
        CHECK(copy.number("SELECT count(*) FROM strata.models") == 0);
        copy.exec("INSERT INTO readings VALUES ('2024-01-01', 1); "
                  "INSERT INTO days VALUES ('2024-01-01', 1)");
    }
    SECTION("one schema holds the rows, in tables that are not models") {
        const std::string name = empty_database();
        run_script(name, "DROP SCHEMA public; CREATE EXTENSION pg_strata;" +
                             dump_of(source, {"--schema=public"}));
        Connection copy = new_cluster().connect(name);
        CHECK(copy.number("SELECT count(*) FROM strata.models") == 0);
        check_chain(copy);
        const std::string write = "UPDATE readings SET n = 2";
        CHECK_THAT(run_script(name, write), contains("a model that is not defined"));
        copy.exec(R"(CALL strata.adopt('days', 'SELECT day, sum(n) AS n FROM readings GROUP BY 1',
                                       'day', '1 day'))");
        CHECK(run_script(name, write).empty());
    }
    SECTION("a model without its rows is owed them") {
        source.exec("SELECT strata.create_cursor_model('days_seen', 'TABLE readings', 'day');"
                    "SELECT strata.refresh('days_seen')");
        Connection copy = restored_from(dump_of(source, {"--exclude-table-data=days*"}));
        CHECK(copy.number("SELECT count(*) FROM strata.plan('days')") == 14);
        copy.exec("CALL strata.run()");
        check_chain(copy);
        CHECK(copy.number("SELECT count(*) FROM days_seen") == 14);
    }
    SECTION("a source that is restored over itself is still followed") {
        const std::string name = empty_database();
        run_script(name, dump_of(source));
        const std::string dump =
            new_cluster().run({"pg_dump", "--dbname", name, "--clean", "--table=readings"});

        // The table cannot be dropped, but its triggers are. A script that goes on loads it twice.
        new_cluster().run({"psql", "-X", "-q", name},
                          GENERATE(true, false) ? dump : dump.substr(0, dump.find("DROP TABLE")));
        Connection copy = new_cluster().connect(name);
        for (int round = 0; round < 2; ++round) {
            copy.exec("UPDATE readings SET n = n + 1 WHERE day = '2024-01-03'");
            copy.exec("CALL strata.run()");
            check_chain(copy);
        }
    }
    SECTION("leaving a model out fails the restore") {
        CHECK_THROWS_WITH(restored_from(dump_of(source, {"--exclude-table=weeks*"})),
                          contains("relation \"public.weeks\" does not exist"));
    }
}

TEST_CASE("a restore makes nothing owed, whatever the queries depend on", "[backup]") {
    Database source;
    source.exec(R"(
        CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE t (gone int, id int PRIMARY KEY, name varchar, mood mood);
        ALTER TABLE t DROP gone;
        INSERT INTO t VALUES (1, 'a', 'sad'), (2, 'b', 'glad'), (3, 'c', 'sad');
        CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE SET search_path FROM CURRENT RETURN 2 * n;
        CREATE VIEW by_key AS SELECT id, name, mood FROM t WHERE name IN ('a', 'b', 'c') GROUP BY id;
        CREATE POLICY one ON t USING (id = 1);
        CREATE POLICY two ON t USING (id = 2);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE ROLE tenant; GRANT CREATE ON SCHEMA public TO tenant;
        ALTER TABLE t OWNER TO tenant; ALTER VIEW by_key OWNER TO tenant; SET ROLE tenant;
        CALL strata.materialize('m', 'SELECT twice(id), mood FROM by_key');
        ALTER TABLE t RENAME name TO label;
        RESET ROLE)");
    new_cluster().connect().exec("DROP ROLE IF EXISTS tenant; CREATE ROLE tenant");
    const std::string name = empty_database();
    const std::string archive = source.cluster().path(source.name() + ".dump");
    dump_of(source, {"--format=custom", "--no-sync", "--file", archive});
    CHECK(new_cluster().run({"pg_restore", "--jobs=3", "--dbname", name, archive}).empty());

    Connection copy = new_cluster().connect(name);
    CHECK(copy.value("SELECT state FROM strata.status") == "current");
    SECTION("at the first refresh") {
        CHECK(copy.number("SELECT count(*) FROM strata.refresh('m')") == 0);
    }
    SECTION("and DDL before that refresh is followed") {
        copy.exec("ALTER POLICY two ON t USING (id = 3)");
        CHECK(copy.value("SELECT state FROM strata.status") == "behind");
        copy.exec("SELECT strata.refresh('m')");
        CHECK(copy.column("SELECT twice FROM m ORDER BY 1") == Rows{"2", "6"});
    }
    copy.close();
    new_cluster().connect().exec("DROP DATABASE " + name + " WITH (FORCE)");
}

TEST_CASE("a dump leaves out what is logged for a model that is gone", "[backup]") {
    Database source;
    source.exec("INSERT INTO strata.catalog_frontiers VALUES ('pg_class', '-infinity', 'infinity');"
                "UPDATE strata.catalog_frontiers SET source = 4000000000");
    CHECK(dump_of(source).find("4000000000") == std::string::npos);
}

TEST_CASE("pg_upgrade keeps models, progress and tracking", "[backup]") {
    SKIP_WITHOUT_OLD_SERVER();
    Cluster old({.bindir = old_bindir()});
    Database source(old);
    load_features(old, source.name());
    const Rows before = describe_features(source);
    source.close();

    Cluster cluster;
    cluster.upgrade_from(old);
    Connection db = cluster.connect(source.name());
    CHECK(describe_features(db) == before);

    // Its next dump, too, must hold the catalog.
    Connection copy = restored_from(cluster.run({"pg_dump", source.name()}));
    CHECK(describe_features(copy) == before);
    CHECK(faults_in_carrying_on(db) == kNone);
}
