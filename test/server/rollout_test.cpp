// What readers see while an audit is deciding, and while a new query is rolled out.
#include "support/harness.h"

using namespace strata::test;

namespace {

// Four days of two rows, each of 1. gate(n) waits for advisory lock n.
void create_sales(Connection& db) {
    db.exec(R"(
        SET client_min_messages = warning;
        CREATE TABLE sales (day date, amount int);
        INSERT INTO sales SELECT date '2020-01-01' + i / 2, 1 FROM generate_series(0, 7) i;
        CREATE FUNCTION gate(n int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS
            'BEGIN PERFORM pg_advisory_xact_lock_shared(n); RETURN true; END')");
}

// "daily", with a live view, and "overall", which reads it.
void create_models(Connection& db) {
    create_sales(db);
    db.exec(R"(
        SELECT strata.create_model('daily', 'SELECT day, sum(amount) AS total FROM sales GROUP BY 1',
            'day', '1 day', '2020-01-01', stop => '2020-01-05', batch_size => 1, track => true);
        SELECT strata.create_live_view('daily', 'live');
        SELECT strata.create_full_model('overall', 'SELECT sum(total) FROM daily');
        SELECT strata.refresh('overall'))");
}

std::string totals(Connection& db, const std::string& table = "daily") {
    return db.value("SELECT string_agg(total::text, ' ' ORDER BY day) FROM " + table);
}

std::string query_versions(Connection& db) {
    return db.value("SELECT string_agg(query_version::text, ' ' ORDER BY period) "
                    "FROM strata.intervals WHERE model = 'daily'::regclass");
}

// Ten times the total, but a day waits at its gate, and fails if it is listed in "broken".
void alter_query(Connection& db) {
    db.exec(R"(
        CREATE TABLE broken (day date);
        CREATE FUNCTION factor(d date) RETURNS int LANGUAGE plpgsql STABLE AS $$
        BEGIN
            PERFORM gate(extract(day FROM d)::int);
            RETURN 10 / (1 - (SELECT count(*) FROM broken WHERE day = d));
        END $$;
        SELECT strata.alter_model('daily',
            'SELECT day, sum(amount) * factor(day) AS total, count(*) FROM sales GROUP BY 1'))");
}

} // namespace

TEST_CASE("no reader sees a row that a blocking audit rejects") {
    const std::string create = GENERATE(
        as<std::string>{},
        "create_model('m', 'TABLE sales', 'day', '1 day', '2020-01-01', stop => '2020-01-06', "
        "publish => 'swap', partition_width => '1 day')",
        "create_model('m', 'TABLE sales', 'day', '1 day', '2020-01-01', stop => '2020-01-06', "
        "publish => 'rows')",
        "create_cursor_model('m', 'TABLE sales', 'day')", "create_full_model('m', 'TABLE sales')");
    CAPTURE(create);
    Database db;
    create_sales(db);
    db.exec("SELECT strata." + create);
    db.exec(R"(
        SELECT strata.refresh('m', '2020-01-05');
        SELECT strata.add_audit('m', 'positive', $$
            SELECT * FROM new_rows WHERE CASE WHEN amount < 0 THEN gate(-amount) END $$);
        INSERT INTO sales VALUES ('2020-01-04', -1), ('2020-01-05', -1);
        SELECT strata.restate('m', discard => true);
        SELECT pg_advisory_lock(1))");

    // Rows that are loaded frozen would show even to a snapshot that is older.
    Connection older = db.connect();
    older.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    const std::string look = "SELECT count(*), min(amount) FROM m";
    Connection refresher = db.connect();
    refresher.send(GENERATE("SELECT strata.refresh('m')", "CALL strata.run('m')"));
    refresher.wait_until_blocked();
    CHECK(db.rows(look) == Rows{"8|1"});
    db.exec("SELECT pg_advisory_unlock(1)");

    const Report error = refresher.wait_error();
    CHECK(error.sqlstate == "23514");
    CHECK(error.message.ends_with(R"(audit "positive" of model "m" failed)"));
    CHECK(db.rows(look) == Rows{"8|1"});
    CHECK(older.rows(look) == Rows{"8|1"});
}

TEST_CASE("run rolls a new query out interval by interval, and no interval is ever empty") {
    Database db;
    create_models(db);
    alter_query(db);
    CHECK(totals(db) == "2 2 2 2");
    CHECK(totals(db, "live") == "20 20 20 20");

    db.exec("SELECT pg_advisory_lock(3)");
    Connection runner = db.connect();
    runner.send("CALL strata.run()");
    runner.wait_until_blocked();
    CHECK(totals(db) == "20 20 2 2");
    CHECK(query_versions(db) == "2 2 1 1");
    CHECK(db.value("TABLE overall") == "8");
    CHECK(db.value("SELECT sum(count) FROM live") == "8");

    db.exec("SELECT pg_advisory_unlock(3)");
    runner.wait();
    CHECK(totals(db) == "20 20 20 20");
    CHECK(query_versions(db) == "2 2 2 2");
    CHECK(db.value("TABLE overall") == "80");
}

TEST_CASE("a rollout that fails part way keeps the old rows, and its readers wait for the rest") {
    Database db;
    create_models(db);
    alter_query(db);
    db.exec("INSERT INTO broken VALUES ('2020-01-02')");

    CHECK(db.error("SELECT strata.refresh('overall')").sqlstate == "22012");
    CHECK(totals(db) == "2 2 2 2");
    CHECK(db.error("CALL strata.run()").sqlstate == "22012");
    CHECK(totals(db) == "20 2 20 20");
    CHECK(query_versions(db) == "2 1 2 2");
    CHECK(db.value("TABLE overall") == "8");

    db.exec("DELETE FROM broken; SELECT strata.refresh('overall')");
    CHECK(totals(db) == "20 20 20 20");
    CHECK(db.value("TABLE overall") == "80");
}

TEST_CASE("one refresh cuts over to a new query at once") {
    Database db;
    create_models(db);
    alter_query(db);
    db.exec("SELECT pg_advisory_lock(4)");
    Connection refresher = db.connect();
    refresher.send("SELECT strata.refresh('daily')");
    refresher.wait_until_blocked();
    CHECK(totals(db) == "2 2 2 2");
    db.exec("SELECT pg_advisory_unlock(4)");
    refresher.wait();
    CHECK(totals(db) == "20 20 20 20");
}

TEST_CASE("a query that changes in the middle of a run leaves no interval on an old one") {
    Database db;
    create_models(db);
    alter_query(db);
    db.exec("SELECT pg_advisory_lock(2)");
    Connection runner = db.connect();
    runner.send("CALL strata.run('daily')");
    runner.wait_until_blocked();
    Connection owner = db.connect();
    owner.send("SELECT strata.alter_model('daily', "
               "'SELECT day, sum(amount) * 100 AS total, count(*) FROM sales GROUP BY 1')");
    owner.wait_until_blocked();
    db.exec("SELECT pg_advisory_unlock(2)");
    owner.wait();
    runner.wait();
    db.exec("CALL strata.run('daily')");
    CHECK(totals(db) == "200 200 200 200");
    CHECK(query_versions(db) == "3 3 3 3");
}

TEST_CASE("a live view's reader that waits for alter_model goes on with the new query") {
    const std::string extra = GENERATE(as<std::string>{}, "", ", count(*)");
    Database db;
    create_models(db);
    db.exec("UPDATE sales SET amount = 2");
    db.exec("BEGIN");
    db.exec("SELECT strata.alter_model('daily', $1)",
            {"SELECT day, sum(amount) * 10 AS total" + extra + " FROM sales GROUP BY 1"});
    Connection reader = db.connect();
    reader.send("SELECT sum(total) FROM live");
    reader.wait_until_blocked();
    db.exec("COMMIT");
    CHECK(reader.wait().value() == "160");
}

TEST_CASE("adding a column does not deadlock with a reader of the live view") {
    Database db;
    create_models(db);
    db.exec("UPDATE sales SET amount = 2");

    // The reader of the table holds alter_model up until the view's reader has arrived.
    db.exec("BEGIN; SELECT FROM daily");
    Connection owner = db.connect();
    owner.send("SELECT strata.alter_model('daily', "
               "'SELECT day, sum(amount) AS total, count(*) FROM sales GROUP BY 1')");
    owner.wait_until_blocked();
    Connection reader = db.connect();
    reader.send("SELECT sum(total) FROM live");
    reader.wait_until_blocked();
    db.exec("COMMIT");
    owner.wait();
    CHECK(reader.wait().value() == "16");
}
