// Models that are distributed over two Citus workers. The workers are in UTC, and the models in New
// York, whose clocks change on March 10.
#include "support/citus.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kByTenant =
    "SELECT at::date AS day, tenant, sum(amount) AS total FROM {} GROUP BY 1, 2";

std::string reading(std::string query, const std::string& source) {
    for (std::size_t at = 0; (at = query.find("{}")) != std::string::npos;) {
        query.replace(at, 2, source);
    }
    return query;
}

// "sales" is distributed by tenant, and "local_sales" holds the same rows on the coordinator. They
// go from March 1 to March 20.
struct Shop {
    explicit Shop(const Settings& settings = {}, int workers = 2) : citus(workers, settings) {
        db.exec("CREATE TABLE sales (tenant int, at timestamptz, amount int);"
                "CREATE TABLE local_sales (LIKE sales);"
                "SELECT create_distributed_table('sales', 'tenant', shard_count => 4)");
        change(
            "INSERT INTO {} SELECT n % 7, timestamptz '2024-03-01 00:00-05' + n * interval '20 minutes', n "
            "FROM generate_series(0, 1436) n");
    }

    void change(const std::string& statement) {
        db.exec(reading(statement, "sales") + ";" + reading(statement, "local_sales"));
    }

    void create_daily(const std::string& name, const std::string& query) {
        db.exec("SELECT strata.create_model($1, $2, 'day', '1 day', '2024-03-01 00:00-05', "
                "time_zone => 'America/New_York', track => false)",
                {name, query});
    }

    // A model of "sales", and "local_NAME" of the local rows.
    void create_twins(const std::string& name, const std::string& query = kByTenant) {
        create_daily(name, reading(query, "sales"));
        create_daily("local_" + name, reading(query, "local_sales"));
    }

    void run_to(const std::string& day) {
        db.exec("CALL strata.run(until => '2024-" + day + " 12:00')");
    }

    Rows rows_of(const std::string& table) {
        return db.rows("SELECT * FROM " + table + " t ORDER BY t::text");
    }

    void check_twins(const std::string& name) {
        INFO(name);
        CHECK_FALSE(rows_of(name).empty());
        CHECK(rows_of(name) == rows_of("local_" + name));
    }

    bool is_pushed_down(const std::string& name) {
        return db.column("SELECT strata.explain($1)", {name}).front().find("Citus Adaptive") !=
               std::string::npos;
    }

    Citus citus;
    Connection db = citus.coordinator().connect();
};

// A distributed model, a local one that reads it, and their twins. All owe a change to March 4.
struct Owing : Shop {
    explicit Owing(const Settings& settings) : Shop(settings) {
        create_twins("daily");
        create_daily("totals", "SELECT day, sum(total) AS total FROM daily GROUP BY 1");
        create_daily("local_totals", "SELECT day, sum(total) AS total FROM local_daily GROUP BY 1");
        db.exec("SELECT strata.distribute('daily', 'tenant')");
        run_to("03-05");
        change(
            "UPDATE {} SET amount = amount + 1 WHERE at BETWEEN '2024-03-04 06:00' AND '2024-03-04 23:00'");
        db.exec("SELECT strata.restate(m, '2024-03-04 06:00', '2024-03-04 07:00') "
                "FROM unnest('{daily, local_daily}'::regclass[]) m");
    }

    Rows owed() { return db.rows("SELECT * FROM strata.plan('daily', '2024-03-06 12:00')"); }
};

constexpr const char* kRefresh = "SELECT strata.refresh('daily', '2024-03-06 12:00')";

} // namespace

TEST_CASE("without Citus, distribute says what is missing", "[distribute]") {
    Database db;
    db.exec("SELECT strata.create_full_model('one', 'SELECT 1 AS n')");
    const Report error = db.error("SELECT strata.distribute('one', 'n')");
    CHECK(error.sqlstate == "55000");
    CHECK(error.message == "strata.distribute() needs extension \"citus\"");
    CHECK(db.number("SELECT count(*) FROM strata.options WHERE name = 'distributed_by'") == 0);
}

TEST_CASE("a distributed model holds a local model's rows", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Shop shop;
    Connection& db = shop.db;
    struct Shape {
        std::string name, column, query;
        bool is_colocated;
    };
    const std::vector<Shape> shapes = {
        {"pasted", "tenant", kByTenant, true},
        {"bounded", "tenant",
         "SELECT date_trunc('day', at) AS day, tenant, sum(amount) AS total FROM {} "
         "WHERE at >= $1 AND at < $2 GROUP BY 1, 2",
         true},
        {"singly", "tenant",
         "SELECT $1::timestamptz AS day, tenant, max(at)::text AS last FROM {} "
         "WHERE at >= $1 AND at < $2 GROUP BY 2",
         true},
        {"moving", "tenant",
         "SELECT day, tenant, sum(total) OVER (PARTITION BY tenant ORDER BY day RANGE '2 days' PRECEDING) "
         "FROM (" +
             kByTenant + ") d",
         true},
        {"regrouped", "size",
         "SELECT at::date AS day, amount % 3 AS size, count(DISTINCT tenant) AS n FROM {} GROUP BY 1, 2",
         false},
        {"rerouted", "amount", "SELECT at::date AS day, amount, tenant FROM {}", false},
        {"by_day", "day",
         "SELECT at::date AS day, count(*) FROM {} WHERE at >= $1::date AND at < $2::date GROUP BY 1",
         false},
        {"ranked", "tenant",
         "SELECT day, tenant, rank() OVER (PARTITION BY day ORDER BY total) FROM (" + kByTenant +
             ") d",
         false}};
    for (const Shape& shape : shapes) {
        shop.create_twins(shape.name, shape.query);
    }
    db.exec("SET timezone = 'America/New_York'");
    db.exec(
        "SELECT strata.create_full_model('whole', $1), strata.create_full_model('local_whole', $2)",
        {reading(kByTenant, "sales"), reading(kByTenant, "local_sales")});
    db.exec("RESET timezone");

    // The rows that are there already move to the shards.
    shop.run_to("03-04");
    db.exec("SELECT strata.distribute('whole', 'tenant', colocate_with => 'sales')");
    for (const Shape& shape : shapes) {
        INFO(shape.name);
        db.take_notices();
        db.exec("SELECT strata.distribute($1, $2)", {shape.name, shape.column});
        CHECK(db.take_notices().size() == (shape.is_colocated ? 0 : 1));
        CHECK(shop.is_pushed_down(shape.name) == shape.is_colocated);
        CHECK(
            db.value(
                "SELECT value FROM strata.options WHERE model = $1::regclass AND name = 'distributed_by'",
                {shape.name}) == shape.column);
        shop.check_twins(shape.name);
    }
    CHECK(db.number("SELECT pg_relation_size('whole')") == 0);

    shop.run_to("03-12");
    shop.change("UPDATE {} SET amount = amount * 2 WHERE tenant < 3");
    db.exec("SELECT strata.restate(model) FROM strata.models");
    db.exec("SELECT strata.refresh(model, '2024-04-03') FROM strata.models");
    for (const Shape& shape : shapes) {
        shop.check_twins(shape.name);
    }
    shop.check_twins("whole");
    CHECK(db.number("SELECT count(*) FROM strata.models, strata.verify(model)") == 0);

    // March 10 has 23 hours.
    CHECK(db.number("SELECT count FROM by_day WHERE day = '2024-03-10'") == 23 * 3);
}

TEST_CASE("a distributed model keeps its timing, and tells its dependents", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Shop shop({}, GENERATE(2, 0));
    Connection& db = shop.db;
    shop.create_twins("daily");
    for (const std::string prefix : {"", "local_"}) {
        const std::string daily = prefix + "daily";
        shop.create_daily(prefix + "doubled",
                          "SELECT day, tenant, total * 2 AS total FROM " + daily);
        shop.create_daily(prefix + "totals",
                          "SELECT day, sum(total) AS total FROM " + daily + " GROUP BY 1");
        shop.create_daily(
            prefix + "carried",
            "SELECT $1::date AS day, sum(total) AS total FROM (SELECT total FROM " + daily +
                " WHERE day >= $1 AND day < $2 UNION ALL SELECT * FROM strata.previous_rows() p(total numeric)) x");
        db.exec("SELECT strata.create_live_view($1, $2)", {prefix + "totals", prefix + "live"});
        db.exec("SELECT strata.alter_model($1, lookback => 2, partition_width => '7 days')",
                {daily});
    }
    db.exec("SELECT strata.distribute('daily', 'tenant'), strata.distribute('doubled', 'tenant')");
    CHECK(shop.is_pushed_down("doubled"));
    const auto check_all = [&] {
        for (const char* name : {"daily", "doubled", "totals", "carried", "live"}) {
            shop.check_twins(name);
        }
    };
    shop.run_to("03-08");
    check_all();

    // The lookback finds a late row for March 7, and nothing new for March 6.
    shop.change(
        "INSERT INTO {} VALUES (1, '2024-03-07 12:00', 1000), (1, '2024-03-02 12:00', 1000)");
    CHECK(db.rows("SELECT model, lower(period)::date, reason, method, rows "
                  "FROM strata.refresh('doubled', '2024-03-09 12:00')") ==
          Rows{"daily|2024-03-06|lookback|unchanged|0", "daily|2024-03-07|lookback|rows|7",
               "daily|2024-03-08|missing|rows|7", "doubled|2024-03-07|changed|rows|7",
               "doubled|2024-03-08|missing|rows|7"});
    CHECK(db.rows(
              "SELECT lower(period)::date, missing_rows, extra_rows FROM strata.verify('daily')") ==
          Rows{"2024-03-02|1|1"});
    db.exec("SELECT strata.restate(m, '2024-03-02 12:00', '2024-03-02 13:00') "
            "FROM unnest('{daily, local_daily}'::regclass[]) m");
    shop.run_to("03-09");
    check_all();
    CHECK(db.number("SELECT count(*) FROM strata.models, strata.verify(model)") == 0);

    db.exec("SELECT strata.add_schedule(m, '7 days', '2024-03-08 12:00') "
            "FROM unnest('{daily, local_daily}'::regclass[]) m");
    shop.run_to("03-10");
    const Rows before_its_time = shop.rows_of("daily");
    shop.run_to("03-14");
    CHECK(shop.rows_of("daily") == before_its_time);
    shop.run_to("03-15");
    CHECK(db.value("SELECT max(day) FROM daily") == "2024-03-14");

    // Retention drops the first partitions, on the workers too, and cuts into the next.
    db.exec("SELECT strata.alter_model(m, retention => '9 days') "
            "FROM unnest('{daily, local_daily}'::regclass[]) m");
    shop.run_to("03-22");
    check_all();
    CHECK(db.value("SELECT min(day) FROM daily") == "2024-03-13");
    CHECK(shop.citus.last_worker().connect().column(
              "SELECT relname FROM pg_class WHERE relname ~ '^daily_p\\d+$' ORDER BY 1") ==
          Rows{"daily_p20240311", "daily_p20240318"});
}

TEST_CASE("a lag refreshes a distributed model of a tracked table", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Shop shop;
    Connection& db = shop.db;
    db.exec(
        "CALL strata.materialize('spend', 'SELECT tenant, sum(amount) FROM local_sales GROUP BY 1', lag => '0')");
    db.exec("SELECT strata.distribute('spend', 'tenant')");
    db.exec("INSERT INTO local_sales VALUES (99, now(), 5)");
    db.wait_until_true("SELECT EXISTS (SELECT FROM spend WHERE tenant = 99)");
    db.wait_until_true("SELECT state = 'current' FROM strata.freshness");
    CHECK(db.number("SELECT count(*) FROM strata.verify('spend')") == 0);
}

TEST_CASE("a worker that dies before the commit leaves the old rows, and the work owed",
          "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Owing shop({"strata.wait_points = on"});
    Connection& db = shop.db;
    const Rows old = shop.rows_of("daily");
    const Rows owed = shop.owed();
    REQUIRE(owed.size() == 2);

    for (const std::string point : {"deleted", "record"}) {
        INFO(point);
        Connection holder = db.connect();
        holder.exec("SELECT pg_advisory_lock(0, hashtext($1))", {point});
        db.send(kRefresh);
        db.wait_until_blocked();
        CHECK(holder.rows("SELECT * FROM daily t ORDER BY t::text") == old);
        shop.citus.last_worker().crash();
        holder.close();
        db.wait_error();

        CHECK(db.error("CALL strata.run('daily', '2024-03-06 12:00')").sqlstate == "08006");
        shop.citus.last_worker().start();
        db.reconnect();
        CHECK(shop.rows_of("daily") == old);
        CHECK(shop.owed() == owed);
    }
    shop.run_to("03-07");
    shop.check_twins("daily");
    shop.check_twins("totals");
}

// The coordinator is held between its own commit and the workers' by a standby that never comes.
TEST_CASE("a worker that dies during the commit gets its rows once", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Owing shop({"citus.recover_2pc_interval = -1", "synchronous_standby_names = absent",
                "synchronous_commit = local"});
    Connection& db = shop.db;
    Cluster& worker = shop.citus.last_worker();
    db.exec("SET synchronous_commit = on");
    db.send(kRefresh);
    db.wait_for_event("SyncRep");
    worker.crash();
    db.cancel();
    db.wait();
    worker.start();
    db.reconnect();

    // The work is done, though that worker still shows its old rows.
    REQUIRE(worker.connect().number("SELECT count(*) FROM pg_prepared_xacts") > 0);
    CHECK(shop.owed().empty());
    CHECK(db.number("SELECT count(*) FROM daily WHERE day = '2024-03-04'") == 7);
    CHECK(db.number("SELECT count(*) FROM daily WHERE day = '2024-03-05'") < 7);

    // Until it has caught up, a dependent would miss rows, and a rebuild would double them.
    db.exec("SELECT strata.restate('daily', '2024-03-05 12:00', '2024-03-05 13:00')");
    const Report error = db.error(kRefresh);
    CHECK(error.sqlstate == "55006");
    CHECK_THAT(error.hint, contains("recover_prepared_transactions()"));
    CHECK(db.error("SELECT strata.refresh('totals', '2024-03-06 12:00', upstream => false)")
              .sqlstate == "55006");

    db.exec("SELECT recover_prepared_transactions()");
    shop.run_to("03-06");
    shop.check_twins("daily");
    shop.check_twins("totals");
}

TEST_CASE("a rebalance between refreshes does no harm", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Owing shop({});
    Connection& db = shop.db;
    shop.create_daily("dropped", "SELECT day, tenant FROM daily");
    db.exec("SELECT strata.create_full_model('whole', 'SELECT tenant, total FROM daily')");
    db.exec("SELECT strata.distribute('whole', 'tenant'), strata.distribute('dropped', 'tenant')");

    // Citus has copied the view that holds its query to the workers, and must not look for it
    // again.
    shop.create_daily("reader", "SELECT day FROM local_daily");
    db.exec("DROP TABLE dropped, reader");

    const Cluster& added = shop.citus.add_worker();
    db.exec("SELECT rebalance_table_shards(shard_transfer_mode => 'block_writes', "
            "rebalance_strategy => 'by_shard_count')");
    REQUIRE(
        db.number(
            "SELECT count(*) FROM citus_shards WHERE table_name = 'daily'::regclass AND nodename = $1",
            {added.host()}) > 0);
    shop.check_twins("daily");
    shop.run_to("04-02");
    shop.check_twins("daily");
    shop.check_twins("totals");
    CHECK(db.number("SELECT count(*) FROM strata.models, strata.verify(model)") == 0);
    for (int tenant = 0; tenant < 7; ++tenant) {
        CHECK(db.error("DELETE FROM daily WHERE tenant = $1", {tenant}).sqlstate == "55000");
    }
}

TEST_CASE("the guards of a local model hold for a distributed one", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Shop shop;
    Connection& db = shop.db;
    shop.create_twins("daily");
    db.exec("SELECT strata.distribute('daily', 'tenant')");
    shop.run_to("03-05");
    const Rows old = shop.rows_of("daily");
    const auto rebuild_error = [&](const std::string& change) {
        db.exec("BEGIN;" + change + "; SELECT strata.restate('daily')");
        Report error = db.error("SELECT strata.refresh('daily', '2024-03-05 12:00')");
        db.exec("ROLLBACK");
        return error;
    };

    // Direct writes, also after a refresh in the same transaction.
    for (const std::string write : {"INSERT INTO daily VALUES ('2024-03-02', 1, 1)",
                                    "UPDATE daily SET total = 0", "TRUNCATE daily"}) {
        db.exec("BEGIN; SELECT strata.refresh('daily', '2024-03-06 12:00')");
        CHECK_THAT(db.error(write).message, contains("cannot write directly"));
        db.exec("ROLLBACK");
    }
    db.exec(
        "BEGIN; SET LOCAL citus.propagate_set_commands = 'local'; SET LOCAL strata.allow_writes = on");
    CHECK(db.exec("DELETE FROM daily WHERE tenant = 1").tag == "DELETE 4");
    db.exec("ROLLBACK");

    // A purge of the source. An emptied interval that is not the oldest is none.
    CHECK_THAT(rebuild_error("DELETE FROM sales WHERE at < '2024-03-03 05:00'").message,
               contains("lost its oldest rows"));
    db.exec("BEGIN; DELETE FROM sales WHERE at >= '2024-03-02 05:00' AND at < '2024-03-03 05:00';"
            "SELECT strata.restate('daily', '2024-03-02 05:00', '2024-03-03 05:00');"
            "SELECT strata.refresh('daily', '2024-03-05 12:00')");
    CHECK(db.number("SELECT count(DISTINCT day) FROM daily") == 3);
    db.exec("ROLLBACK");

    // A row outside the range, which an existing partition would take.
    CHECK_THAT(
        rebuild_error(
            "SELECT strata.alter_model('daily', $$ SELECT at::date + 1 AS day, tenant, sum(amount) AS total "
            "FROM sales WHERE at >= $1::date AND at < $2::date GROUP BY 1, 2 $$)")
            .message,
        contains("outside the range"));

    // A row without a value to distribute it by, which Citus would drop.
    CHECK(
        rebuild_error(
            "SELECT strata.alter_model('daily', $$ SELECT a.at::date AS day, b.tenant, sum(a.amount) AS total "
            "FROM sales a LEFT JOIN sales b ON b.tenant = a.tenant AND b.amount = 3 GROUP BY 1, 2 $$)")
            .sqlstate == "22004");

    // An audit sees the batch and the rows that it replaces.
    db.exec(
        "SELECT strata.add_audit('daily', 'grows', $$ SELECT * FROM new_rows n JOIN old_rows o USING (day, tenant) "
        "WHERE n.total < o.total $$)");
    CHECK_THAT(rebuild_error("UPDATE sales SET amount = 0 WHERE amount = 100").message,
               contains("audit \"grows\""));
    CHECK(shop.rows_of("daily") == old);
    shop.run_to("03-07");
    shop.check_twins("daily");
}

TEST_CASE("what a distributed model cannot have is refused by name", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Shop shop;
    Connection& db = shop.db;
    shop.create_twins("daily");
    db.exec("SELECT strata.distribute('daily', 'tenant')");
    db.exec("SELECT strata.distribute('daily', 'tenant', 'sales')");
    const std::vector<std::pair<std::string, std::string>> features = {
        {"history", "SELECT strata.alter_model('{}', history => '1 day')"},
        {"publish => 'swap'", "SELECT strata.alter_model('{}', publish => 'swap')"},
        {"upkeep 'finest'", "SELECT strata.set_upkeep('{}', 'finest')"},
        {"live view", "SELECT strata.create_live_view('{}', 'live')"},
        {"forced row security", "ALTER TABLE {} FORCE ROW LEVEL SECURITY"},
        {"reads the model itself",
         "SELECT strata.add_audit('{}', 'new', 'SELECT * FROM new_rows JOIN {} USING (day)')"},
        {"previous_rows()",
         "SELECT strata.alter_model('{}', 'SELECT $1::date AS day, tenant, total FROM strata.previous_rows() p(tenant int, total bigint)')"},
        {"trigger",
         "CREATE TRIGGER t BEFORE UPDATE ON {} FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"}};
    for (const auto& [name, statement] : features) {
        INFO(name);
        CHECK_THAT(db.error(reading(statement, "daily")).message, contains(name));
        db.exec("BEGIN;" + reading(statement, "local_daily"));
        const Report error = db.error("SELECT strata.distribute('local_daily', 'tenant')");
        CHECK(error.sqlstate == "0A000");
        CHECK_THAT(error.message, contains(name));
        db.exec("ROLLBACK");
    }

    db.exec("SELECT strata.create_cursor_model('copied', 'SELECT * FROM local_sales', 'at');"
            "SELECT strata.create_full_model('whole', 'SELECT tenant FROM sales');"
            "SELECT strata.distribute('whole', 'tenant');"
            "CREATE TABLE single (tenant int)");
    db.exec("SELECT create_distributed_table('single', 'tenant', shard_count => 1)");
    const std::vector<std::pair<std::string, std::string>> calls = {
        {"cursor model", "strata.distribute('copied', 'tenant')"},
        {"already distributed", "strata.distribute('daily', 'day')"},
        {"already distributed", "strata.distribute('daily', 'tenant', 'single')"},
        {"\"shop\"", "strata.distribute('local_daily', 'shop')"},
        {"of type date", "strata.distribute('local_daily', 'day', 'sales')"},
        {"is not distributed", "strata.distribute('local_daily', 'tenant', 'local_sales')"},
        {"only one shard", "strata.distribute('local_daily', 'tenant', 'single')"},
        {"distribution", "strata.reshape('daily', 'SELECT at::date AS day FROM sales')"}};
    for (const auto& [words, call] : calls) {
        CHECK_THAT(db.error("SELECT " + call).message, contains(words));
    }
    CHECK(
        db.column(
            "SELECT model FROM strata.options WHERE name = 'distributed_by' ORDER BY model::text") ==
        Rows{"daily", "whole"});

    // These two put a copy in the model's place, and Citus distributes no copy that has a trigger.
    db.exec("SELECT strata.refresh('whole')");
    CHECK_THROWS(db.exec(
        "SELECT alter_distributed_table('whole', shard_count => 6, cascade_to_colocated => false)"));
    db.exec("SELECT undistribute_table('whole')");
    CHECK(db.number("SELECT count(*) FROM strata.models WHERE model = 'whole'::regclass") == 0);
    CHECK(db.rows("TABLE whole ORDER BY 1") ==
          db.rows("SELECT tenant FROM local_sales ORDER BY 1"));
}

TEST_CASE("a distributed model follows DDL, and restores as a local one", "[distribute]") {
    SKIP_WITHOUT_EXTENSION("citus");
    Owing shop({});
    Connection& db = shop.db;
    db.exec("CREATE ROLE ann LOGIN");
    db.exec("GRANT SELECT ON sales TO ann; GRANT CREATE ON SCHEMA public TO ann");
    db.exec("ALTER TABLE daily OWNER TO ann");
    db.exec("CREATE INDEX ON daily (tenant)");
    for (const std::string prefix : {"", "local_"}) {
        db.exec(
            "SELECT strata.alter_model($1, $2)",
            {prefix + "daily",
             reading(
                 "SELECT at::date AS day, tenant, sum(amount) AS total, count(*) FROM {} GROUP BY 1, 2",
                 prefix + "sales")});
    }
    db.exec("ALTER TABLE daily RENAME tenant TO shop");
    CHECK(db.value("SELECT value FROM strata.options WHERE name = 'distributed_by'") == "shop");
    shop.run_to("04-02");
    shop.check_twins("daily");
    CHECK(shop.citus.last_worker().connect().column(
              "SELECT DISTINCT tableowner FROM pg_tables WHERE tablename ~ '^daily'") ==
          Rows{"ann"});

    const Cluster& coordinator = shop.citus.coordinator();
    Citus other(2);
    Connection restored = other.coordinator().connect();
    restored.exec("DROP EXTENSION pg_strata; CREATE ROLE ann LOGIN");
    other.coordinator().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", "postgres"},
                            coordinator.run({"pg_dump", "postgres"}));
    CHECK(restored.rows("SELECT * FROM daily t ORDER BY t::text") == shop.rows_of("daily"));
    CHECK(restored.number("SELECT count(*) FROM strata.options WHERE name = 'distributed_by'") ==
          0);
    CHECK(restored.error("DELETE FROM daily").sqlstate == "55000");
    restored.exec("SELECT create_distributed_table('sales', 'tenant', shard_count => 4)");
    CHECK_THAT(restored.error("SELECT strata.distribute('daily', 'shop')").message,
               contains("view \"totals_strata_query\""));
    restored.exec("ALTER TABLE daily OWNER TO postgres");
    restored.exec("SELECT strata.distribute('daily', 'shop')");
    restored.exec("ALTER TABLE daily OWNER TO ann");
    restored.exec("SELECT strata.restate('daily')");
    restored.exec("CALL strata.run('totals', '2024-04-02')");
    CHECK(restored.rows("SELECT * FROM daily t ORDER BY t::text") == shop.rows_of("daily"));

    db.exec("DROP TABLE daily CASCADE");
    CHECK(shop.citus.last_worker().connect().number(
              "SELECT count(*) FROM pg_class WHERE relname ~ '^daily'") == 0);
}
