// A lag covers what no commit announces, and databases that only wait share the worker slots.
#include <memory>

#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kWorkers = " FROM pg_stat_activity WHERE backend_type = 'pg_strata worker'";
const std::string kSleepers = " FROM pg_stat_activity WHERE backend_type = 'pg_strata sleeper'";

void create_total(Connection& db, const std::string& lag) {
    db.exec("CREATE TABLE sales (v int)");
    db.exec("CALL strata.materialize('total', 'SELECT count(*) AS n FROM sales', lag => '" + lag +
            "')");
}

void await_count(Connection& db, const std::string& model, long long count) {
    db.wait_until_true("SELECT n = $1 FROM " + model, {count});
}

TEST_CASE("time passes with no write, and no worker waits for it", "[lag]") {
    Database db;
    db.exec("ALTER DATABASE " + db.name() + " SET strata.worker_idle_time = 0");
    db.exec("CREATE TABLE events AS SELECT now() - interval '1 hour' + '5 seconds' AS at");
    db.exec(R"(CALL strata.materialize('recent', lag => '0', query =>
        $$SELECT count(*) AS n FROM events WHERE at > now() - interval '1 hour'$$))");
    db.exec(R"(CALL strata.materialize('today', 'SELECT current_date AS day', lag => '0'))");

    // This calendar's third day begins in five seconds.
    const std::string first =
        db.value("SELECT quote_literal(now() + '5 seconds' - interval '48 hours')");
    db.exec("CALL strata.materialize('calendar', lag => '0', query => $$SELECT generate_series(" +
            first + ", date_bin('1 day', now(), " + first + "), '1 day') AS day$$)");
    db.wait_until_true("SELECT (SELECT count(*) = 0" + kWorkers +
                       " AND datname = current_database()) AND n = 1 FROM recent");

    // The alarm outlives the sleeper.
    db.exec("SELECT pg_terminate_backend(pid)" + kSleepers);
    await_count(db, "recent", 0);
    db.wait_until_true("SELECT count(*) = 3 FROM calendar");

    // An interval that ends is built, and expires in its turn.
    db.exec(R"(
        CREATE TABLE ticks AS SELECT generate_series(now(), now() + '1 minute', '1 second') AS at;
        SELECT strata.create_model('seconds', 'TABLE ticks', 'at', '1 second', now(),
                                   retention => '1 second');
        SELECT strata.set_lag('seconds', '1 hour'))");
    db.wait_until_true("SELECT min(at) > (SELECT min(at) FROM ticks) FROM seconds");

    CHECK(db.value(R"(SELECT count(*) = count(DISTINCT started_at::date) FROM strata.builds
                      WHERE model = 'today'::regclass)") == "t");
}

TEST_CASE("what a model cannot hear of reaches it within its lag", "[lag]") {
    Database db;
    db.exec(R"(
        CREATE TABLE sales (v int);
        CREATE FUNCTION by_name() RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS
            'BEGIN RETURN (SELECT count(*) FROM sales); END';
        CREATE FUNCTION by_text() RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS
            'DECLARE n bigint; BEGIN EXECUTE ''SELECT count(*) FROM sales'' INTO n; RETURN n; END';
        CREATE MATERIALIZED VIEW copied AS TABLE sales;
        CREATE EXTENSION postgres_fdw)");
    db.exec("CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '" +
            db.cluster().host() + "', port '" + std::to_string(Cluster::port) + "', dbname '" +
            db.name() + "')");
    db.exec(R"(CREATE USER MAPPING FOR CURRENT_USER SERVER self OPTIONS (user 'postgres');
               CREATE FOREIGN TABLE remote (v int) SERVER self OPTIONS (table_name 'sales'))");
    const std::vector<std::tuple<std::string, std::string, std::string>> models{
        {"named", "SELECT by_name() AS n", ".sales,everything,.*inside a function.*"},
        {"dynamic", "SELECT by_text() AS n", ".*by_text.*run again each lag.*"},
        {"fetched", "SELECT count(*) AS n FROM remote", ".remote,.*run again each lag.*"},
        {"viewed", "SELECT count(*) AS n FROM copied", ".copied,everything,.*REFRESH.*"}};
    for (const auto& [name, query, advice] : models) {
        db.exec("CALL strata.materialize('" + name + "', '" + query + "', lag => '0')");
        CHECK_THAT(db.value("SELECT string_agg(a::text, ' ') FROM strata.advise($1) a", {name}),
                   Catch::Matchers::Matches(advice));
    }
    db.exec("INSERT INTO sales VALUES (1)");
    db.exec("REFRESH MATERIALIZED VIEW copied");
    for (const auto& [name, query, advice] : models) {
        await_count(db, name, 1);
    }

    // No right lets a foreign table's rows be looked up, but a copy's are.
    const std::string filter = " WHERE v < extract(epoch FROM now())";
    const std::string remedy = "SELECT remedy FROM strata.advise($1) WHERE obstacle ~ 'now'";
    db.exec("CALL strata.materialize('filtered', 'SELECT v FROM remote" + filter + "')");
    CHECK(db.value(remedy, {"filtered"}) == "Copy the input into a model, and read that.");
    db.exec("CALL strata.materialize('copy', 'TABLE remote')");
    db.exec("CALL strata.materialize('of_copy', 'SELECT v FROM copy" + filter + "')");
    CHECK(db.rows(remedy, {"of_copy"}).empty());
}

TEST_CASE("a model whose poll is overdue is behind", "[lag]") {
    Cluster cluster({.settings = {"max_worker_processes = 0"}});
    Database db(cluster);
    db.exec("CALL strata.materialize('polled', 'SELECT random() AS n', lag => '1 second')");
    db.exec("CALL strata.materialize('patient', 'SELECT random() AS n', lag => '1 hour')");
    db.exec("CALL strata.materialize('unlagged', 'SELECT random() AS n')");
    db.exec("CALL strata.materialize('reader', 'TABLE unlagged', lag => '1 second')");
    db.exec("SELECT pg_sleep(1.1)");
    const std::string states = "SELECT model::text, state, owed FROM strata.status ORDER BY 1";
    CHECK(db.rows(states) ==
          Rows{"patient|current|0", "polled|behind|1", "reader|behind|0", "unlagged|current|0"});

    db.exec("BEGIN; SELECT strata.refresh('polled'), strata.refresh('reader')");
    CHECK(db.value("SELECT bool_and(state = 'current') FROM strata.status") == "t");
}

TEST_CASE("a table that hides a function's own wakes the lag", "[lag]") {
    Database db;
    db.exec(R"(
        CREATE SCHEMA tenant;
        SET search_path = tenant, public;
        CREATE TABLE public.rates AS SELECT 1 AS r;
        CREATE FUNCTION rate() RETURNS int STABLE LANGUAGE plpgsql AS
            'BEGIN RETURN (SELECT r FROM rates); END')");
    db.exec("CALL strata.materialize('rated', 'SELECT rate() AS n', lag => '0')");
    db.exec("CREATE TABLE tenant.rates AS SELECT 5 AS r");
    await_count(db, "rated", 5);
    db.exec("UPDATE tenant.rates SET r = 6");
    await_count(db, "rated", 6);
}

TEST_CASE("polls take a tenth of the time", "[lag]") {
    Database db;
    db.exec(R"(
        CREATE SEQUENCE polls;
        CREATE FUNCTION slow() RETURNS bigint LANGUAGE sql AS
            $$SELECT pg_sleep(0.2); SELECT nextval('polls')$$)");
    db.exec("CALL strata.materialize('polled', 'SELECT slow() AS n', lag => '0')");
    await_count(db, "polled", 3);
    CHECK(db.value(R"(
        SELECT max(started_at) - min(started_at) >= '2 seconds'
        FROM (SELECT started_at FROM strata.builds ORDER BY 1 OFFSET 1 LIMIT 2) polls)") == "t");
}

TEST_CASE("twelve databases take turns on eight slots, and resume after a restart", "[lag]") {
    Cluster cluster({.settings = {"strata.worker_idle_time = '1h'"}});
    std::vector<std::unique_ptr<Database>> all;
    for (int n = 0; n < 12; ++n) {
        all.push_back(std::make_unique<Database>(cluster, "shop" + std::to_string(n)));
        create_total(*all.back(), "1 second");
    }
    for (const auto& db : all) {
        db->exec("INSERT INTO sales VALUES (1)");
    }
    for (const auto& db : all) {
        await_count(*db, "total", 1);
        CHECK(std::ranges::count(db->take_notices(), "53400", &Report::sqlstate) == 0);
    }

    // The change is logged, but no worker can start until the restart.
    const auto write_and_restart = [&](const Settings& settings) {
        cluster.configure({"max_worker_processes = 0"});
        cluster.restart();
        for (const auto& db : all) {
            db->reconnect();
            db->exec("INSERT INTO sales VALUES (1)");
        }
        cluster.configure({"max_worker_processes = 8"});
        cluster.configure(settings);
        cluster.restart();
    };
    write_and_restart({});
    Database& first = *all.front();
    first.reconnect();
    CHECK(first.number("SELECT count(*)" + kWorkers) == 0);
    CHECK(first.value("SELECT state FROM strata.status") == "behind");
    await_count(first, "total", 2);

    // No client connects until the log shows that the last database has been served.
    all.back()->reconnect();
    all.back()->exec(R"(
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN RAISE LOG ''the total is %'', NEW.n; RETURN NULL; END';
        CREATE TRIGGER tell AFTER INSERT OR UPDATE ON total FOR EACH ROW EXECUTE FUNCTION tell())");
    write_and_restart({"shared_preload_libraries = 'pg_strata'"});
    wait_until("a refresh", [&] { return cluster.log().find("total is 3") != std::string::npos; });
    for (const auto& db : all) {
        db->reconnect();
        await_count(*db, "total", 3);
    }
}

TEST_CASE("with preloading, a promotion resumes a lag", "[lag]") {
    Cluster primary(
        {.settings = {"shared_preload_libraries = 'pg_strata'", "max_worker_processes = 0"}});
    Database db(primary);
    create_total(db, "0");
    db.exec("INSERT INTO sales VALUES (1)");

    Cluster standby({.settings = {"max_worker_processes = 8"}, .standby_of = &primary});
    standby.catch_up_with(primary);
    Connection copy = standby.connect("test");
    CHECK(copy.number("SELECT n FROM total") == 0);
    standby.promote();
    await_count(copy, "total", 1);
}

} // namespace
