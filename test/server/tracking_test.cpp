// Change tracking where one connection is not enough: prepared transactions, replication, dumps,
// and the size of the log.
#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kOrders = R"(
    CREATE TABLE orders (id int, at timestamptz, amount int DEFAULT 1, PRIMARY KEY (id, at))
        PARTITION BY RANGE (at);
    CREATE TABLE orders_01 PARTITION OF orders FOR VALUES FROM ('2020-01-01') TO ('2020-01-06');
    CREATE TABLE orders_06 PARTITION OF orders FOR VALUES FROM ('2020-01-06') TO ('2020-01-10');
    INSERT INTO orders VALUES (0, '2020-01-01'))";

const std::string kQuery =
    "SELECT date_trunc('day', at) AS day, sum(amount) FROM orders GROUP BY 1";

void create_daily(Connection& db) {
    db.exec("SELECT strata.create_model('daily', $1, 'day', '1 day', '2020-01-01', "
            "stop => '2020-01-10', track => true)",
            {kQuery});
    db.exec("SELECT strata.refresh('daily')");
}

// Refreshes, checks the model against its query, and returns the days that were rebuilt.
std::string catch_up(Connection& db) {
    std::string days = db.value("SELECT coalesce(string_agg(to_char(lower(period), 'FMDD'), ' ' "
                                "ORDER BY period), '') FROM strata.refresh('daily')");
    CHECK(db.rows("SELECT * FROM daily ORDER BY 1") == db.rows(kQuery + " ORDER BY 1"));
    return days;
}

long long log_size(Connection& db, const std::string& model) {
    return db.number("SELECT count(*) FROM strata.catalog_changes WHERE model = $1::regclass",
                     {model});
}

// Each insert is a transaction; the expression is of n, which counts them.
void insert_singly(Connection& db, int count, const std::string& time) {
    db.exec("DO $$ BEGIN FOR n IN 1.." + std::to_string(count) +
            " LOOP INSERT INTO orders VALUES (nextval('ids'), " + time +
            "); COMMIT; END LOOP; END $$");
}

} // namespace

TEST_CASE("a prepared transaction's writes count when it commits", "[tracking]") {
    Database db;
    db.exec(kOrders);
    create_daily(db);

    // Day 2 has an entry already, which the refresh takes while the transaction is prepared.
    db.exec("INSERT INTO orders VALUES (1, '2020-01-02')");
    db.exec("BEGIN; INSERT INTO orders VALUES (2, '2020-01-02'), (3, '2020-01-07'); "
            "PREPARE TRANSACTION 'kept'");
    db.exec("BEGIN; INSERT INTO orders VALUES (4, '2020-01-04'); PREPARE TRANSACTION 'undone'");
    CHECK(catch_up(db) == "2");
    CHECK(catch_up(db).empty());

    db.connect().exec("COMMIT PREPARED 'kept'");
    db.exec("ROLLBACK PREPARED 'undone'");
    CHECK(catch_up(db) == "2 7");
}

TEST_CASE("a commit that relies on another's entry is not lost", "[tracking]") {
    // A standby that never comes holds a commit just before it becomes visible.
    Cluster cluster(
        {.settings = {"synchronous_standby_names = 'absent'", "synchronous_commit = local"}});
    Database db(cluster);
    db.exec(kOrders);
    create_daily(db);

    Connection writer = db.connect();
    Connection other = db.connect();
    writer.exec("INSERT INTO orders VALUES (1, '2020-01-02')");
    other.exec("INSERT INTO orders VALUES (2, '2020-01-03')");
    writer.exec("SET synchronous_commit = on");
    writer.send("INSERT INTO orders VALUES (3, '2020-01-02')");
    writer.wait_for_event("SyncRep");

    db.send("SELECT count(*) FROM strata.refresh('daily')");
    db.wait_until_blocked();
    other.exec("INSERT INTO orders VALUES (4, '2020-01-03')");
    writer.cancel();
    writer.wait();
    CHECK(db.wait().value() == "2");
    CHECK(db.rows("SELECT sum FROM daily ORDER BY day") == Rows{"1", "2", "2"});
    CHECK(catch_up(db).empty());
}

TEST_CASE("changes that arrive by logical replication are tracked", "[tracking]") {
    Database origin;
    Database replica;
    origin.exec(kOrders + "; INSERT INTO orders VALUES (1, '2020-01-03')");
    replica.exec(kOrders + "; UPDATE orders SET id = -1");
    create_daily(replica);

    origin.exec("CREATE PUBLICATION feed FOR TABLE orders");
    origin.exec("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')");
    replica.exec("CREATE SUBSCRIPTION feed CONNECTION " + quote_literal(origin.conninfo()) +
                 " PUBLICATION feed WITH (create_slot = false)");
    const auto replicate = [&](const std::string& change) {
        origin.exec(change);
        const std::string content =
            "SELECT array_agg(o ORDER BY id)::text FROM orders o WHERE id >= 0";
        replica.wait_until_true("SELECT (" + content + ") = $1", {origin.value(content)});
        return catch_up(replica);
    };

    CHECK(replicate("SELECT 'the first copy'") == "1 3");
    CHECK(replicate("INSERT INTO orders VALUES (2, '2020-01-02'), (3, '2020-01-08')") == "2 8");
    CHECK(replicate("UPDATE orders SET at = '2020-01-04' WHERE id = 2") == "2 4");
    CHECK(replicate("UPDATE orders SET at = '2020-01-06' WHERE id = 2") == "4 6");
    CHECK(replicate("DELETE FROM orders WHERE id = 1") == "3");
    CHECK(replicate("TRUNCATE orders_06") == "6 7 8 9");
}

TEST_CASE("the change log stays small when nothing takes it", "[tracking]") {
    Database db;
    db.exec(kOrders + "; CREATE SEQUENCE ids");
    create_daily(db);

    // So its writers leave plain marks.
    db.exec("SELECT strata.set_upkeep('daily', 'whole')");

    // An entry is added with a chance of 1 in 32 of a merge, so 600 without one do not happen.
    constexpr int kBound = 600;

    SECTION("a steady writer adds nothing") {
        insert_singly(db, 500, "timestamptz '2020-01-02' + n % 3 * interval '2 days'");
        CHECK(log_size(db, "daily") == 3);
        CHECK(catch_up(db) == "2 4 6");
        CHECK(log_size(db, "daily") == 0);
    }
    SECTION("brief connections merge the entries") {
        db.exec(
            "INSERT INTO strata.catalog_changes SELECT 'daily', n, first_interval, end_interval "
            "FROM generate_series(1, 1000) n, strata.catalog_ranges WHERE built");
        int connections = 0;
        // One entry is left for each cause: that of the entries above is unknown.
        while (log_size(db, "daily") > 2 && ++connections < kBound) {
            db.connect().exec("INSERT INTO orders VALUES (nextval('ids'), '2020-01-02')");
        }
        CHECK(log_size(db, "daily") == 2);
        CHECK(catch_up(db) == "1 2 3 4 5 6 7 8 9");
    }
    SECTION("so does an upstream model, for one that is paused") {
        db.exec(R"(
            SELECT strata.create_model('by_second', 'SELECT at, amount FROM orders', 'at',
                '1 second', '2020-01-01', stop => '2020-01-01 00:20', track => true);
            SELECT strata.create_model('paused', 'TABLE by_second', 'at', '1 second', '2020-01-01', track => false);
            SELECT count(*) FROM strata.refresh('paused', '2020-01-01 00:20');
            SELECT strata.alter_model('paused', paused => true))");
        db.exec(R"(DO $$ BEGIN FOR n IN 1..700 LOOP
            INSERT INTO orders VALUES (n, timestamptz '2020-01-01' + n * interval '1 second');
            PERFORM FROM strata.refresh('by_second');
            COMMIT;
        END LOOP; END $$)");
        CHECK(log_size(db, "paused") < kBound);
        CHECK(db.number("SELECT count(*) FROM strata.intervals "
                        "WHERE model = 'paused'::regclass AND reason = 'changed'") == 700);
    }
}

TEST_CASE("scattered changes are merged into wider ranges, and none is lost", "[tracking]") {
    Database db;
    db.exec(kOrders);
    db.exec("SELECT strata.create_model('fine', 'SELECT at, amount FROM orders', 'at', '1 second', "
            "'2020-01-01', stop => '2020-01-01 14:00', track => true)");
    db.exec("SELECT count(*) FROM strata.refresh('fine')");

    // Of the gaps between these times, the one of an hour is the one worth keeping.
    db.exec("INSERT INTO orders SELECT n, timestamptz '2020-01-01' + "
            "(2 * n + n / 11000 * 3600) * interval '1 second' FROM generate_series(1, 21000) n");
    CHECK(log_size(db, "fine") <= 10000);
    CHECK(db.number("SELECT count(*) FROM strata.plan('fine') "
                    "WHERE period <@ '[2020-01-01 06:10, 2020-01-01 07:00)'") == 0);
    CHECK(db.number("SELECT count(*) FROM (SELECT at FROM orders WHERE id > 0 "
                    "EXCEPT SELECT lower(period) FROM strata.plan('fine')) lost") == 0);
}

TEST_CASE("serializable writers do not fail over the change log", "[tracking]") {
    Database db;
    db.exec(kOrders);
    db.exec("SELECT strata.create_model('fine', 'SELECT at, amount FROM orders', 'at', '1 second', "
            "'2020-01-01', track => true)");
    Connection other = db.connect();
    constexpr int kRounds = 200;
    for (int n = 0; n < 2 * kRounds; n += 2) {
        const std::string insert =
            "INSERT INTO orders VALUES (1, timestamptz '2020-01-02' + $1 * interval '1 second')";
        db.exec("BEGIN ISOLATION LEVEL SERIALIZABLE");
        other.exec("BEGIN ISOLATION LEVEL SERIALIZABLE");
        db.exec(insert, {n});
        other.exec(insert, {n + 1});
        db.send("COMMIT");
        other.exec("COMMIT");
        db.wait();
    }
    CHECK(db.number("SELECT sum(end_interval - first_interval) FROM strata.catalog_changes") ==
          2 * kRounds);
}

TEST_CASE("tracking survives a dump and a restore by the database's owner", "[tracking]") {
    Database db;
    db.exec("CREATE ROLE keeper LOGIN; ALTER DATABASE " + db.name() + " OWNER TO keeper");
    Connection keeper = db.connect_as("keeper");
    keeper.exec(kOrders);
    create_daily(keeper);
    keeper.exec("SELECT strata.create_live_view('daily', 'live')");
    keeper.exec("INSERT INTO orders VALUES (1, '2020-01-02')");

    Cluster target;
    const std::string dump = target.path("dump");
    db.cluster().run({"pg_dump", "-Fc", "--no-comments", "-U", "keeper", "-f", dump, db.name()});
    target.connect().exec("CREATE ROLE keeper LOGIN");
    target.connect().exec("CREATE DATABASE restored OWNER keeper");
    target.run({"pg_restore", "--exit-on-error", "-j2", "-U", "keeper", "-d", "restored", dump});

    Connection restored = target.connect("restored", "keeper");
    CHECK(restored.rows("SELECT tgenabled, count(*) FROM pg_trigger "
                        "WHERE tgname LIKE 'strata_track%' GROUP BY 1") == Rows{"A|4"});
    restored.exec("INSERT INTO orders VALUES (2, '2020-01-07')");
    CHECK(restored.number("SELECT sum(sum) FROM live") == 3);
    CHECK(catch_up(restored) == "2 7");

    // A load of data alone turns the table's triggers off around it.
    keeper.exec("INSERT INTO orders VALUES (3, '2020-01-09')");
    target.run({"psql", "-X", "-v", "ON_ERROR_STOP=1", "restored"},
               db.cluster().run(
                   {"pg_dump", "--data-only", "--disable-triggers", "-t", "orders_06", db.name()}));
    CHECK(catch_up(restored) == "9");
}

TEST_CASE("a time column that is computed as it is read hides no change", "[tracking]") {
    Database db;
    SKIP_UNLESS(db.server_version() >= 18, "virtual columns need PostgreSQL 18");
    db.exec(R"(
        CREATE TABLE beats (epoch int, at timestamptz GENERATED ALWAYS AS (to_timestamp(epoch)) VIRTUAL);
        SELECT strata.create_model('daily', 'SELECT at::date AS day, count(*) FROM beats GROUP BY 1',
            'day', '1 day', '1970-01-01', stop => '1970-01-04', track => true);
        SELECT strata.refresh('daily'))");
    db.exec("INSERT INTO beats VALUES (86400)");
    db.exec("SELECT strata.refresh('daily')");
    CHECK(db.rows("TABLE daily") == Rows{"1970-01-02|1"});
}

TEST_CASE("an advised index leaves out a time column that cannot be indexed", "[tracking]") {
    Database db;
    SKIP_UNLESS(db.server_version() >= 18, "virtual columns need PostgreSQL 18");
    db.exec(R"(
        CREATE TABLE beats (host int, epoch int,
            at timestamptz GENERATED ALWAYS AS (to_timestamp(epoch)) VIRTUAL);
        CREATE TABLE hosts (id int PRIMARY KEY, rack int);
        SELECT strata.create_model('daily',
            'SELECT at::date AS day, rack, count(*) FROM beats JOIN hosts ON id = host GROUP BY 1, 2',
            'day', '1 day', '1970-01-01', stop => '1970-01-04', track => true))");
    const Rows remedies = db.column("SELECT remedy FROM strata.advise('daily') "
                                    "WHERE input = 'beats'::regclass AND remedy LIKE 'CREATE%'");
    REQUIRE(remedies == Rows{"CREATE INDEX ON public.beats (host)"});
    db.exec(remedies.front());
}

TEST_CASE("a join on a virtual column hides no change, and is advised no index", "[tracking]") {
    Database db;
    SKIP_UNLESS(db.server_version() >= 18, "virtual columns need PostgreSQL 18");
    db.exec(R"(
        CREATE TABLE beats (port int, host int GENERATED ALWAYS AS (port / 10) VIRTUAL);
        CREATE TABLE hosts (id int PRIMARY KEY, rack int);
        INSERT INTO hosts VALUES (1, 7), (2, 8);
        INSERT INTO beats VALUES (10), (20);
        SELECT strata.alter_model(strata.create_full_model('racks',
            'SELECT rack, count(*) FROM beats JOIN hosts ON id = host GROUP BY 1'), track => true);
        SELECT strata.set_upkeep('racks', 'finest');
        SELECT strata.refresh('racks'))");
    db.exec("UPDATE beats SET port = 21 WHERE port = 10");
    db.exec("SELECT strata.refresh('racks')");
    CHECK(db.rows("TABLE racks") == Rows{"8|2"});
    CHECK(db.column("SELECT remedy FROM strata.advise('racks') WHERE input = 'beats'::regclass") ==
          Rows{"Write its expression in the query."});
}
