// Living with an application's tools: schema dumps, fixtures, Django, Alembic and dbt.
#include <algorithm>
#include <filesystem>

#include "common/data.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

bool succeeds(const Command& command) {
    return Process(command).wait() == 0;
}

// The one on the PATH, or else the system's. Empty if neither has the module.
std::string python_with(const std::string& module) {
    for (const char* python : {"python3", "/usr/bin/python3"}) {
        if (succeeds({"env", python, "-c", "import psycopg2, " + module})) {
            return python;
        }
    }
    return "";
}

void run_application(const Database& db, const std::string& python, const std::string& script) {
    Process program({"env", python, "-B", repository_path("test/application/" + script),
                     db.cluster().host(), db.name()});
    const int status = program.wait();
    INFO(program.output());
    CHECK(status == 0);
}

class DbtProject {
public:
    explicit DbtProject(const Database& db)
        : directory_(db.cluster().make_directory("dbt_" + db.name())) {
        std::filesystem::create_directories(directory_ + "/models");
        std::filesystem::create_directories(directory_ + "/dbt_packages");
        std::filesystem::create_directory_symlink(repository_path("dbt"),
                                                  directory_ + "/dbt_packages/pg_strata");
        write("dbt_project.yml",
              "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}");
        write("profiles.yml", "shop: {target: test, outputs: {test: {type: postgres, host: '" +
                                  db.cluster().host() +
                                  "', port: 5432, user: postgres, password: '', dbname: " +
                                  db.name() + ", schema: public, threads: 2}}}");
    }

    void write(const std::string& path, const std::string& text) const {
        std::filesystem::remove(directory_ + "/" + path);
        append_file(directory_ + "/" + path, text);
    }

    // Returns its output, or throws that if it fails.
    std::string run(const Command& arguments = {}) const {
        Command command{"env", "DO_NOT_TRACK=1", "dbt", "run", "--profiles-dir", "."};
        command.insert(command.end(), arguments.begin(), arguments.end());
        return Process(command, {.directory = directory_}).finish();
    }

private:
    std::string directory_;
};

// Asks without running `dbt --version`, which looks for updates over the network.
bool has_dbt() {
    return succeeds(
        {"sh", "-c",
         R"sh("$(dirname "$(readlink -f "$(command -v dbt)")")/python3" -c 'import dbt.adapters.postgres')sh"});
}

} // namespace

TEST_CASE("a deploy script takes over a schema that was dumped before it ran") {
    const std::string script = R"(
        CALL strata.materialize('doubled', 'SELECT o.*, amount * 2 AS twice FROM orders o', or_replace => true);
        SELECT strata.create_live_view('doubled', 'doubled_live');
        SELECT strata.create_model('daily', 'SELECT o.*, at::date AS day FROM orders o',
            'day', '1 day', '2025-01-01', stop => '2025-01-05', or_replace => true);
        SELECT strata.create_live_view('daily', 'daily_live');
        SELECT strata.create_cursor_model('copied', 'SELECT o.*, 1 AS one FROM orders o', 'at', or_replace => true))";
    const std::string migration = GENERATE(
        "SELECT", "ALTER TABLE orders ADD paid boolean", "ALTER TABLE orders RENAME shop TO store",
        "ALTER TABLE orders ALTER shop TYPE text", "ALTER TABLE orders DROP note CASCADE");
    CAPTURE(migration);
    Database db;
    db.exec("CREATE TABLE orders (at timestamptz, shop varchar(5), amount int, note text)");
    db.exec(script);
    db.exec("CREATE INDEX ON doubled (shop); GRANT SELECT ON daily_live TO PUBLIC");
    db.exec(migration);

    Database restored;
    restored.exec("DROP EXTENSION pg_strata");
    db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", restored.name()},
                     db.cluster().run({"pg_dump", "--schema-only", db.name()}));
    for (Database* each : {&db, &restored}) {
        each->exec(script);
        each->exec("INSERT INTO orders VALUES ('2025-01-02', 'north', 7)");
        CHECK(each->rows("TABLE doubled_live") == each->rows("SELECT *, 14 FROM orders"));
        each->exec("CALL strata.run()");
        CHECK(each->rows("TABLE doubled") == each->rows("SELECT *, 14 FROM orders"));
        CHECK(each->rows("TABLE daily") == each->rows("SELECT *, at::date FROM orders"));
        CHECK(each->rows("TABLE daily_live") == each->rows("TABLE daily"));
        CHECK(each->rows("TABLE copied") == each->rows("SELECT *, 1 FROM orders"));
    }
    for (
        const char* query :
        {"SELECT strata.definition(model) FROM strata.models ORDER BY model::text",
         "SELECT count(*) FROM strata.catalog_live_views",
         "SELECT relname, relacl FROM pg_class WHERE relnamespace = 'public'::regnamespace AND NOT relispartition ORDER BY 1"}) {
        CHECK(restored.rows(query) == db.rows(query));
    }
}

TEST_CASE("definitions come upstream first, and take over a dumped schema in any order") {
    Database db;
    db.exec(R"(
        CREATE TABLE orders (day date, amount int);
        SELECT strata.create_model('daily', 'TABLE orders', 'day', '1 day', '2025-01-01', stop => '2025-01-05');
        CALL strata.materialize('sums', 'TABLE daily');
        CALL strata.materialize('total', 'SELECT sum(amount) FROM sums');
        SELECT strata.reshape('sums', 'SELECT sum(amount)::int AS amount, day FROM daily GROUP BY day');
        SELECT strata.reshape('daily', 'SELECT amount, day FROM orders'))");
    CHECK(db.column("SELECT model FROM strata.models") == Rows{"daily", "sums", "total"});
    Rows definitions = db.column("SELECT strata.definition(model) FROM strata.models");
    std::ranges::reverse(definitions);

    Database restored;
    restored.exec("DROP EXTENSION pg_strata");
    db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", restored.name()},
                     db.cluster().run({"pg_dump", "--schema-only", db.name()}));
    for (const std::string& definition : definitions) {
        restored.exec(definition);
    }
    for (Database* each : {&db, &restored}) {
        for (const char* total : {"7", "14"}) {
            each->exec("INSERT INTO orders VALUES ('2025-01-02', 7)");
            each->exec("CALL strata.run()");
            CHECK(each->value("TABLE total") == total);
        }
    }
    for (const char* query :
         {"SELECT strata.definition(model) FROM strata.models", "TABLE strata.inputs",
          "SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname LIKE 'strata_track%'"}) {
        CHECK(restored.rows(query) == db.rows(query));
    }
}

TEST_CASE("a lag takes up a source that is made again") {
    Database db;
    db.exec("CREATE TABLE orders AS SELECT 1 AS amount");
    db.exec("CALL strata.materialize('total', 'SELECT sum(amount) FROM orders', lag => '0')");
    const auto reaches = [&](const std::string& sum) {
        wait_until(
            "a total of " + sum, [&] { return db.value("TABLE total") == sum; }, 20);
    };
    db.exec("DROP TABLE orders CASCADE");
    db.exec("CREATE TABLE orders AS SELECT 2 AS amount");
    reaches("2");
    db.exec("CREATE TABLE other AS SELECT 3 AS amount; ALTER TABLE orders RENAME TO backup; "
            "ALTER TABLE other RENAME TO orders");
    db.exec("DROP TABLE backup CASCADE");
    reaches("3");
    db.exec("INSERT INTO orders VALUES (4)");
    reaches("7");
    CHECK(db.value("SELECT tracked FROM strata.inputs") == "t");
}

TEST_CASE("an older snapshot finds the rows of a model that has been widened") {
    Database db;
    db.exec("CREATE TABLE orders AS SELECT 1 AS shop");
    db.exec("CALL strata.materialize('shops', 'TABLE orders')");
    Connection reader = db.connect();
    reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.exec("ALTER TABLE orders ALTER shop TYPE bigint");
    CHECK(reader.rows("SELECT shop, pg_typeof(shop) FROM shops") == Rows{"1|bigint"});
}

TEST_CASE("fixtures load as Rails loads them") {
    Database db;
    db.exec(R"(
        CREATE TABLE orders (day date, amount int);
        CALL strata.materialize('total', 'SELECT sum(amount) FROM orders');
        SELECT strata.create_model('daily', 'SELECT day, sum(amount) FROM orders GROUP BY 1',
            'day', '1 day', '2025-01-01', stop => '2025-01-05'))");
    for (const std::string day : {"2025-01-01", "2025-01-03"}) {
        const auto for_each_table = [&](const std::string& command) {
            for (const std::string& table :
                 db.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")) {
                db.exec("ALTER TABLE " + table + command);
            }
        };
        db.exec("BEGIN");
        for_each_table(" DISABLE TRIGGER ALL");
        db.exec("DELETE FROM orders; DELETE FROM daily");
        db.exec("INSERT INTO orders SELECT $1, n FROM generate_series(1, 20) n", {day});
        for_each_table(" ENABLE TRIGGER ALL");
        db.exec("COMMIT");
        db.exec("CALL strata.run()");
        CHECK(db.rows("TABLE daily") == Rows{day + "|210"});
        CHECK(db.value("TABLE total") == "210");
        CHECK(db.error("DELETE FROM total").sqlstate == "55000");
    }
}

TEST_CASE("Django migrates, flushes and reads models") {
    const std::string python = python_with("django");
    SKIP_UNLESS(!python.empty(), "Django is not installed");
    run_application(Database(), python, "with_django.py");
}

TEST_CASE("Alembic migrates sources, and leaves models alone") {
    const std::string python = python_with("alembic");
    SKIP_UNLESS(!python.empty(), "Alembic is not installed");
    run_application(Database(), python, "with_alembic.py");
}

TEST_CASE("dbt keeps models with the materialization strata") {
    SKIP_UNLESS(has_dbt(), "dbt with its PostgreSQL adapter is not on the PATH");
    Database db;
    db.exec(R"(
        CREATE ROLE analyst;
        CREATE TABLE orders AS SELECT date '2025-01-01' + n % 3 AS day, n % 2 AS shop, n AS amount FROM generate_series(1, 6) n;
        CREATE TABLE raw_shops AS SELECT n AS shop, 'shop ' || n AS name FROM generate_series(0, 1) n)");
    const DbtProject project(db);
    const auto write_daily = [&](const std::string& columns, const std::string& index) {
        project.write(
            "models/daily.sql",
            "{{ config(materialized='strata', time_column='day', grain='1 day', start='2025-01-01', "
            "stop='2025-01-04', grants={'select': ['analyst']}, indexes=[{'columns': ['" +
                index +
                "']}]) }}\n"
                "SELECT day, " +
                columns + " FROM {{ ref('paid') }} GROUP BY day, shop");
    };
    project.write("models/paid.sql", "SELECT * FROM orders WHERE amount > 0");
    write_daily("shop, sum(amount) AS total", "shop");
    project.write("models/spend.sql", R"({{ config(materialized='strata', lag='0') }}
        SELECT shop, sum(total) AS total, '100% it''s a \' AS odd FROM {{ ref('daily') }} GROUP BY 1)");
    const std::string spend = "SELECT shop, total FROM spend ORDER BY 1";
    const std::string builds = "SELECT count(*) FROM strata.builds";
    const std::string indexes =
        "SELECT substring(indexdef FROM '\\(.*') FROM pg_indexes WHERE tablename = 'daily' AND indexname LIKE 'dbt%'";

    project.run();
    CHECK(db.rows(spend) == Rows{"0|12", "1|9"});
    CHECK(db.value("SELECT min(odd) FROM spend") == R"(100% it's a \)");
    CHECK(db.rows(indexes) == Rows{"(shop)"});
    db.exec("INSERT INTO orders VALUES ('2025-01-02', 0, 100)");
    wait_until("the lag", [&] { return db.rows(spend) == Rows{"0|112", "1|9"}; });

    // The view `paid` is made again at every run.
    const std::string relations =
        "SELECT oid, relfilenode FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind <> 'v' ORDER BY 1";
    const Rows earlier_relations = db.rows(relations);
    const std::int64_t earlier_builds = db.number(builds);
    project.run();
    CHECK(db.number(builds) == earlier_builds);
    CHECK(db.rows(relations) == earlier_relations);

    // Another query and index, and a model of a table.
    db.exec("GRANT SELECT ON spend TO analyst");
    write_daily("count(*) AS sales, shop, sum(amount * 2) AS total", "sales");
    project.write("models/shops.sql", "{{ config(materialized='table') }} SELECT * FROM raw_shops");
    project.write(
        "models/names.sql",
        "{{ config(materialized='strata', lag='0') }} SELECT max(name) FROM {{ ref('shops') }}");
    project.run();
    CHECK(db.rows(spend) == Rows{"0|224", "1|18"});
    CHECK(db.rows(indexes) == Rows{"(sales)"});
    CHECK(db.rows("SELECT has_table_privilege('analyst', 'daily', 'SELECT'), "
                  "has_table_privilege('analyst', 'spend', 'SELECT')") == Rows{"t|t"});

    // A table and a view are rebuilt without their readers, whose lags take them up.
    db.exec("UPDATE raw_shops SET name = 'west' WHERE shop = 0");
    project.write("models/paid.sql", "SELECT * FROM orders WHERE amount < 100");
    project.run({"--select", "shops", "paid"});
    wait_until("the new table", [&] { return db.value("TABLE names") == "west"; });
    wait_until("the new view", [&] { return db.rows(spend) == Rows{"0|24", "1|18"}; });

    db.exec("SET strata.allow_writes = on; UPDATE daily SET sales = 0; UPDATE names SET max = ''");
    project.run({"--full-refresh", "--select", "daily", "names"});
    CHECK(db.rows("SELECT min(sales), (TABLE names) FROM daily") == Rows{"1|west"});

    // A plain table is replaced only on request.
    project.write("models/shops.sql",
                  "{{ config(materialized='strata') }} SELECT * FROM raw_shops");
    CHECK_THROWS_WITH(project.run({"--select", "shops"}), contains("--full-refresh"));
    project.run({"--full-refresh", "--select", "shops+"});
    CHECK(db.rows("SELECT input FROM strata.inputs WHERE model = 'names'::regclass") ==
          Rows{"shops"});
    CHECK(db.number("SELECT count(*) FROM strata.models") == 4);
}
