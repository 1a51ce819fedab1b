// Streaming standbys and logical subscribers hold what the primary holds.
#include "support/features.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

// The slot is made apart, because CREATE SUBSCRIPTION would wait for itself in the same cluster.
void subscribe(Database& subscriber, Database& publisher) {
    publisher.exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {publisher.name()});
    subscriber.exec("CREATE SUBSCRIPTION " + publisher.name() + " CONNECTION " +
                    quote_literal(publisher.conninfo()) +
                    " PUBLICATION models WITH (create_slot = false, disable_on_error = true)");
    subscriber.wait_until_true(
        "SELECT bool_and(srsubstate IN ('s', 'r')) OR NOT bool_and(subenabled) "
        "FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid");
}

// Rows arrive in commit order, so all that came before has arrived when a new mark has.
void catch_up(Database& subscriber, Database& publisher) {
    const std::string mark = publisher.value("INSERT INTO marks VALUES (random()) RETURNING mark");
    subscriber.wait_until_true("SELECT EXISTS (SELECT FROM marks WHERE mark = $1) "
                               "OR NOT (SELECT bool_and(subenabled) FROM pg_subscription)",
                               {mark});
    INFO(subscriber.cluster().log());
    REQUIRE(subscriber.value("SELECT bool_and(subenabled) FROM pg_subscription") == "t");
}

constexpr const char* kMarks = "CREATE TABLE marks (mark float8)";

// Otherwise the workers that copy tables start five seconds apart.
const ClusterOptions kLogical{
    .settings = {"wal_level = logical", "wal_retrieve_retry_interval = 10ms",
                 "max_sync_workers_per_subscription = 3", "wal_writer_delay = 10ms"}};

} // namespace

TEST_CASE("a standby has the same rows after swaps", "[replica]") {
    Cluster primary;
    Database db(primary);
    db.exec(R"(
        CREATE EXTENSION amcheck;
        CREATE TABLE notes AS SELECT date '2024-01-01' + n % 3 AS day, n,
            CASE WHEN n < 6 THEN (SELECT string_agg(md5(i::text), '') FROM generate_series(n, 400) i)
            END AS body FROM generate_series(1, 3000) n;
        SELECT strata.create_model('kept', 'TABLE notes', 'day', '1 day', '2024-01-01',
            stop => '2024-01-04', track => true, publish => 'swap', partition_width => '1 day');
        CREATE UNIQUE INDEX ON kept (day, n))");
    const Cluster standby({.standby_of = &primary});
    Connection copy = standby.connect(db.name());
    const std::string digest = "SELECT count(*), md5(string_agg(t::text, '' ORDER BY n)) FROM ";

    for (int round = 0; round < 3; ++round) {
        db.exec("UPDATE notes SET n = n + 3000, body = body || n");
        REQUIRE(db.column("SELECT method FROM strata.refresh('kept')") == Rows(3, "swap"));
        standby.catch_up_with(primary);
        CHECK(copy.rows(digest + "kept t") == db.rows(digest + "notes t"));
    }
    copy.exec("SET enable_seqscan = off; SET enable_bitmapscan = off");
    CHECK(copy.number("SELECT count(n) FROM kept WHERE day > '2000-01-01'") == 3000);
    CHECK(copy.number("SELECT count(bt_index_check(indexrelid, true)) FROM pg_inherits, pg_index "
                      "WHERE inhparent = 'kept'::regclass AND indrelid = inhrelid") == 3);
    CHECK(copy.rows("SELECT v.* FROM pg_inherits, verify_heapam(inhrelid, check_toast => true) v "
                    "WHERE inhparent = 'kept'::regclass") == kNone);
}

TEST_CASE("a live view on a standby does without captures and layers", "[replica]") {
    Cluster primary;
    Database db(primary);
    db.exec(R"(
        CREATE TABLE sales AS SELECT n % 3 AS shop, n AS amount FROM generate_series(1, 9) n;
        CREATE VIEW ranks AS SELECT shop, rank() OVER (ORDER BY sum(amount)) FROM sales GROUP BY 1;
        SELECT strata.alter_model(strata.create_full_model('ranked', 'TABLE ranks'), track => true);
        SELECT strata.set_upkeep('ranked', 'finest'), strata.create_live_view('ranked', 'live');
        SELECT strata.refresh('ranked'))");
    const Cluster standby({.standby_of = &primary});
    Connection copy = standby.connect(db.name());
    for (const char* step :
         {"SELECT", "INSERT INTO sales VALUES (1, 100)", "SELECT strata.refresh('ranked')",
          "DELETE FROM sales WHERE shop = 2"}) {
        INFO(step);
        db.exec(step);
        standby.catch_up_with(primary);
        CHECK(copy.rows("TABLE live ORDER BY 1") == db.rows("TABLE ranks ORDER BY 1"));
    }
}

TEST_CASE("a standby reads models, says why it cannot write, and carries on when promoted",
          "[replica]") {
    Cluster primary;
    Database db(primary);
    const Cluster standby({.standby_of = &primary});
    load_features(primary, db.name());
    standby.catch_up_with(primary);

    Connection copy = standby.connect(db.name());
    CHECK(describe_features(copy) == describe_features(db));
    for (const char* query :
         {"SELECT * FROM strata.plan('by_region')", "SELECT * FROM strata.verify('daily')",
          "SELECT * FROM strata.verify('latest_stock')", "SELECT * FROM strata.gaps('daily')",
          "SELECT count(*) > 0 FROM strata.explain('daily')", "TABLE strata.log",
          "SELECT strata.assert_covered('daily', '2024-01-01', '2024-01-02')",
          "SELECT strata.version_at('latest_stock', now())",
          "SELECT * FROM strata.as_of(NULL::latest_stock, 1) ORDER BY 1"}) {
        INFO(query);
        CHECK(copy.rows(query) == db.rows(query));
    }
    for (const char* command :
         {"SELECT strata.refresh('daily')", "CALL strata.run()", "SELECT strata.restate('daily')",
          "SELECT strata.create_full_model('m', 'SELECT 1')",
          "SELECT strata.alter_model('daily', paused => true)",
          "SELECT strata.set_input('daily', 'orders', track => false)",
          "SELECT strata.set_frontier('orders', '2024-01-02')",
          "SELECT strata.add_audit('daily', 'a', 'SELECT 1')",
          "SELECT strata.drop_audit('daily', 'modest')",
          "SELECT strata.add_schedule('daily', '1 day')", "SELECT strata.clear_schedules('frozen')",
          "SELECT strata.create_live_view('daily', 'v')", "SELECT strata.enable_cron()",
          "SELECT strata.disable_cron()"}) {
        INFO(command);
        const Report error = copy.error(command);
        CHECK(error.sqlstate == "25006");
        CHECK_THAT(error.message, contains("on a standby"));
    }

    primary.crash();
    standby.promote();
    CHECK(faults_in_carrying_on(copy) == kNone);
}

TEST_CASE("a subscriber without the extension matches a published model", "[replica]") {
    Cluster cluster(kLogical);
    Database publisher(cluster, "publisher");
    Database subscriber(cluster, "subscriber");
    publisher.exec(kMarks);
    subscriber.exec(kMarks);
    publisher.exec(R"(
        CREATE TABLE events AS SELECT date '2024-01-01' + n % 4 AS day, n % 8 AS n
            FROM generate_series(1, 40) n;
        SELECT strata.create_model('kept', 'TABLE events', 'day', '1 day', '2024-01-01',
            publish => 'swap', partition_width => '1 day', retention => '3 days', track => false);
        SELECT strata.refresh('kept', '2024-01-03'))");
    const std::string what = GENERATE("TABLE kept, marks", "TABLES IN SCHEMA public");
    publisher.exec("CREATE PUBLICATION models FOR " + what +
                   " WITH (publish_via_partition_root = true)");
    subscriber.exec("DROP EXTENSION pg_strata; CREATE TABLE kept (day date, n int); "
                    "CREATE TABLE events (LIKE kept)");
    publisher.exec("ALTER TABLE events REPLICA IDENTITY FULL");
    subscribe(subscriber, publisher);

    // One of several equal rows changes, a day is added, and then the first one expires.
    publisher.exec("UPDATE events SET n = 100 WHERE ctid = (SELECT min(ctid) FROM events)");
    publisher.exec("SELECT strata.restate('kept', '2024-01-02', '2024-01-03')");
    CHECK(publisher.column("SELECT method FROM strata.refresh('kept', '2024-01-04')") ==
          Rows{"rows", "rows"});
    catch_up(subscriber, publisher);
    CHECK(subscriber.rows("TABLE kept ORDER BY 1, 2") ==
          publisher.rows("SELECT * FROM events WHERE day < '2024-01-04' ORDER BY 1, 2"));

    publisher.exec("CALL strata.run(until => '2024-01-05')");
    catch_up(subscriber, publisher);
    CHECK(subscriber.rows("TABLE kept ORDER BY 1, 2") ==
          publisher.rows("SELECT * FROM events WHERE day > '2024-01-01' ORDER BY 1, 2"));
}

TEST_CASE("a subscriber follows a json column once it has the key that the warning names",
          "[replica]") {
    Cluster cluster(kLogical);
    Database publisher(cluster, "publisher");
    Database subscriber(cluster, "subscriber");
    publisher.exec(kMarks);
    subscriber.exec(kMarks);
    publisher.exec(R"(
        CREATE TABLE events AS SELECT date '2024-01-01' + n AS day, to_json(n) AS body
            FROM generate_series(0, 1) n;
        SELECT strata.create_model('kept', 'TABLE events', 'day', '1 day', '2024-01-01', stop => '2024-01-03', track => false);
        CREATE PUBLICATION models FOR TABLE kept, marks WITH (publish_via_partition_root = true))");
    subscriber.exec("CREATE TABLE kept (day date, body json)");
    subscribe(subscriber, publisher);

    publisher.take_notices();
    publisher.exec("SELECT strata.refresh('kept')");
    const std::string remedy = "ALTER TABLE public.kept ADD PRIMARY KEY (day)";
    const auto warnings = publisher.take_notices();
    REQUIRE(warnings.size() == 1);
    REQUIRE_THAT(warnings.front().hint, contains(remedy));
    subscriber.exec(remedy);
    publisher.exec(remedy);

    publisher.exec(
        "UPDATE events SET body = '[]'; SELECT strata.restate('kept'); SELECT strata.refresh('kept')");
    CHECK(publisher.take_notices().empty());
    catch_up(subscriber, publisher);
    CHECK(subscriber.rows("TABLE kept ORDER BY 1") == Rows{"2024-01-01|[]", "2024-01-02|[]"});
}

TEST_CASE("a slot without a publication decodes a model that is written as rows", "[replica]") {
    Cluster cluster(kLogical);
    Database db(cluster);
    const std::string publish = GENERATE("rows", "swap");
    db.exec("CREATE TABLE events AS SELECT date '2024-01-01' AS day, 1 AS n");
    db.exec("SELECT strata.create_model('kept', 'TABLE events', 'day', '1 day', '2024-01-01', "
            "stop => '2024-01-02', publish => $1, track => false)",
            {publish});
    db.exec("SELECT strata.refresh('kept')");
    db.exec("SELECT pg_create_logical_replication_slot('changes', 'test_decoding', true)");
    db.exec("UPDATE events SET n = 2; SELECT strata.restate('kept')");
    REQUIRE(db.value("SELECT method FROM strata.refresh('kept')") == publish);
    CHECK(
        db.rows(
            "SELECT substring(data, '(?:INSERT|DELETE).*') "
            "FROM pg_logical_slot_get_changes('changes', NULL, NULL) WHERE data ~ '^table public.kept'") ==
        (publish == "swap" ? kNone
                           : Rows{"DELETE: day[date]:'2024-01-01' n[integer]:1",
                                  "INSERT: day[date]:'2024-01-01' n[integer]:2"}));
}

TEST_CASE("'auto' does not swap under a logical slot or a standby", "[replica]") {
    Cluster primary(kLogical);
    Database db(primary);
    db.exec(R"(
        CREATE TABLE source AS SELECT n, 1 AS v FROM generate_series(1, 3000) n;
        SELECT strata.refresh(strata.create_full_model('copied', 'TABLE source')))");
    const auto change_all = [&] {
        db.exec("UPDATE source SET v = v + 1");
        return db.value("SELECT method FROM strata.refresh('copied')");
    };
    REQUIRE(change_all() == "swap");

    db.exec("SELECT pg_create_logical_replication_slot('changes', 'test_decoding')");
    CHECK(change_all() == "rows");
    CHECK(db.number("SELECT count(*) FROM pg_logical_slot_get_changes('changes', NULL, NULL) "
                    "WHERE data ~ '^table public.copied: INSERT'") == 3000);
    db.exec("SELECT pg_drop_replication_slot('changes')");
    REQUIRE(change_all() == "swap");

    const Cluster standby({.settings = {"hot_standby_feedback = on"}, .standby_of = &primary});
    standby.catch_up_with(primary);
    db.wait_until_true("SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming')");
    Connection report = standby.connect(db.name());
    report.exec("BEGIN ISOLATION LEVEL REPEATABLE READ");
    REQUIRE(report.number("SELECT sum(v) FROM copied") == 12'000);
    REQUIRE(change_all() == "rows");
    standby.catch_up_with(primary);
    CHECK(report.number("SELECT sum(v) FROM copied") == 12'000);
}

TEST_CASE("a subscriber to all tables matches every model", "[replica]") {
    Cluster cluster(kLogical);
    Database publisher(cluster, "publisher");
    Database subscriber(cluster, "subscriber");
    load_features(cluster, publisher.name());
    publisher.exec(kMarks);
    publisher.exec("ALTER TABLE orders REPLICA IDENTITY FULL; "
                   "ALTER TABLE orders_2024 REPLICA IDENTITY FULL");
    cluster.run({"psql", "-X", "-v", "ON_ERROR_STOP=1", subscriber.name()},
                cluster.run({"pg_dump", "--schema-only", publisher.name()}));
    subscriber.exec(R"(CREATE TABLE daily_rest PARTITION OF daily DEFAULT;
        CREATE TABLE rolling_rest PARTITION OF rolling DEFAULT;
        CREATE TABLE monthly_rest PARTITION OF "Ware house".monthly DEFAULT)");
    publisher.exec("CREATE PUBLICATION models FOR ALL TABLES "
                   "WITH (publish_via_partition_root = true)");
    subscribe(subscriber, publisher);

    CHECK(faults_in_carrying_on(publisher) == kNone);
    publisher.exec(R"(UPDATE orders SET amount = 1 WHERE amount < 0;
        INSERT INTO orders (at, region, amount) VALUES ('2024-01-20', 1, 5);
        SELECT strata.alter_model('by_region',
            'SELECT region, 2 * sum(total) AS total FROM daily GROUP BY 1');
        DROP TABLE frozen)");
    publisher.exec("CALL strata.run(until => '2024-01-22')");
    catch_up(subscriber, publisher);

    CHECK(subscriber.number("SELECT count(*) FROM daily_rest") == 1);
    for (const std::string& model : publisher.column("SELECT model FROM strata.models")) {
        const std::string query = "SELECT t::text FROM " + model + " t ORDER BY 1";
        INFO(model);
        CHECK(subscriber.rows(query) == publisher.rows(query));
    }
}
