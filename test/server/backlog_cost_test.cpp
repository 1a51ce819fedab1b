// What is pending for other models, or is dead but kept by an old snapshot, costs a refresh little.
#include "support/harness.h"

using namespace strata::test;

namespace {

void create_sums(Connection& db) {
    db.exec("CREATE TABLE sales AS SELECT n % 100 AS k, 1 AS v FROM generate_series(1, 5000) n;"
            "CREATE INDEX ON sales (k); ANALYZE sales");
    db.exec("CALL strata.materialize('sums', 'SELECT k, sum(v) AS total FROM sales GROUP BY k')");
}

// Siblings of "sums" with a lag of a day, each of which has the entries of 15,000 commits waiting.
void create_waiting_siblings(Connection& db, int count) {
    for (int n = 0; n < count; ++n) {
        db.exec("CALL strata.materialize($1, 'SELECT k, count(*) FROM sales GROUP BY k', '1 day')",
                {"sibling_" + std::to_string(n)});
    }
    db.exec(R"(
        INSERT INTO strata.catalog_changes
            (model, capture, id, first_interval, end_interval, input_oid, changed_at)
        SELECT model, n, n, 0, 1, 'sales'::regclass::oid::bigint, now()
        FROM strata.models, generate_series(1, 15000) n WHERE model::text ^@ 'sibling')");
}

// The growth, during the statement, of a counter of the extension's tables and their indexes.
long long catalog_cost(Connection& db, const std::string& counter, const std::string& statement) {
    const std::string total = "SELECT sum(pg_stat_get_xact_" + counter +
                              "(oid)) FROM pg_class WHERE relnamespace = 'strata'::regnamespace";
    db.exec("BEGIN");
    const long long before = db.number(total);
    db.exec(statement);
    const long long cost = db.number(total) - before;
    db.exec("COMMIT");
    return cost;
}

long long cost_of_one_row(Connection& db, const std::string& counter) {
    db.exec("INSERT INTO sales VALUES (1, 1)");
    return catalog_cost(db, counter, "SELECT strata.refresh('sums')");
}

// From the server's statistics, which lag behind a process that is still running.
long long rows_read_of(Connection& db, const std::string& table) {
    db.exec("SELECT pg_stat_force_next_flush()");
    return db.number("SELECT idx_tup_fetch FROM pg_stat_all_tables WHERE relid = $1::regclass",
                     {table});
}

} // namespace

TEST_CASE("a refresh reads nothing of its siblings' backlogs", "[backlog]") {
    Database db;
    create_sums(db);
    cost_of_one_row(db, "tuples_returned");
    const long long alone = cost_of_one_row(db, "tuples_returned");

    create_waiting_siblings(db, 2);
    cost_of_one_row(db, "tuples_returned");
    CHECK(cost_of_one_row(db, "tuples_returned") < alone + 50);

    // The two new captures stay for the siblings, and go with the last of those.
    const std::string captures = "SELECT count(DISTINCT id) FROM strata.catalog_captures";
    db.exec("SELECT strata.refresh('sibling_0')");
    CHECK(db.number(captures) == 2);
    db.exec("SELECT strata.refresh('sibling_1')");
    CHECK(db.number(captures) == 0);
}

TEST_CASE("two readers that consume a capture at once do not leave it behind", "[backlog]") {
    Database db;
    create_sums(db);
    db.exec("CALL strata.materialize('counts', 'SELECT k, count(*) FROM sales GROUP BY k')");
    db.exec("INSERT INTO sales VALUES (1, 1)");

    Connection other = db.connect();
    other.exec("BEGIN; SELECT strata.refresh('counts')");
    db.exec("SET lock_timeout = '10s'; SELECT strata.refresh('sums')");
    other.exec(GENERATE("COMMIT", "ROLLBACK"));
    CHECK(db.number("SELECT count(*) FROM strata.catalog_captures") == 0);
    db.exec("SELECT strata.refresh('counts')");
    CHECK(db.number("SELECT count FROM counts WHERE k = 1") == 51);
}

TEST_CASE("the worker does not read a waiting model's backlog at every look", "[backlog]") {
    Database db;
    create_sums(db);
    create_waiting_siblings(db, 1);
    db.exec("SELECT strata.set_lag('sums', '0')");

    constexpr int kCommits = 30;
    for (int n = 1; n <= kCommits; ++n) {
        db.exec("INSERT INTO sales VALUES (1, 1)");
        db.wait_until_true("SELECT total = 50 + $1 FROM sums WHERE k = 1", {n});
    }
    db.wait_until_true("SELECT n_tup_del >= $1 FROM pg_stat_all_tables "
                       "WHERE relid = 'strata.catalog_changes'::regclass",
                       {kCommits});
    CHECK(rows_read_of(db, "strata.catalog_changes") < 6 * 15'000);

    // A shorter lag takes effect at once.
    db.exec("SELECT strata.set_lag('sibling_0', '0')");
    db.wait_until_true("SELECT count = 50 + $1 FROM sibling_0 WHERE k = 1", {kCommits});
}

TEST_CASE("an old snapshot adds little to each refresh", "[backlog]") {
    Database db;
    create_sums(db);
    db.exec("SET strata.log_entries = 10");
    Connection old = db.connect();
    old.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE sums");
    cost_of_one_row(db, "blocks_fetched");
    const long long first = cost_of_one_row(db, "blocks_fetched");

    db.exec(R"(DO $$ BEGIN FOR n IN 1..1000 LOOP
                   INSERT INTO sales VALUES (n % 100, 1);
                   COMMIT;
                   PERFORM strata.refresh('sums');
                   COMMIT;
               END LOOP; END $$)");

    // Twice the first after 3,000 refreshes may come on top.
    CHECK(cost_of_one_row(db, "blocks_fetched") <= first + first * 2 / 3);
    CHECK(db.number("SELECT count(*) FROM strata.builds") == 10);
    db.exec("SET strata.log_entries = 3");
    cost_of_one_row(db, "blocks_fetched");
    CHECK(db.number("SELECT count(*) FROM strata.builds") == 3);
}

TEST_CASE("scattered late rows cost about their number", "[backlog]") {
    const auto rows_read_for = [](int late) {
        Database db;
        db.exec(R"(
            CREATE TABLE ticks (at timestamptz);
            CREATE INDEX ON ticks (at);
            SELECT strata.create_model('minutes',
                'SELECT date_trunc(''minute'', at) AS at, count(*) FROM ticks GROUP BY 1',
                'at', '1 minute', '2024-01-01', stop => '2024-01-08');
            SELECT strata.refresh('minutes');
            SELECT strata.alter_model('minutes', paused => true))");
        for (const int load : {0, 2}) {
            db.exec("INSERT INTO ticks SELECT timestamptz '2024-01-01' + n * interval '1 minute' "
                    "FROM generate_series($1::int, 2 * $2 - 1, 4) n",
                    {load, late});
        }
        db.exec("SELECT strata.alter_model('minutes', paused => false)");
        CHECK(db.value("SELECT stale_since <= now() FROM strata.freshness") == "t");
        const long long before = rows_read_of(db, "strata.catalog_ranges");
        db.exec("CALL strata.run('minutes')");
        CHECK(db.number("SELECT sum(count) FROM minutes") == late);
        return rows_read_of(db, "strata.catalog_ranges") - before;
    };
    CHECK(rows_read_for(2'000) < 25 * rows_read_for(200));
}

TEST_CASE("run takes scattered late rows in one batch", "[backlog]") {
    Database db;
    db.exec(R"(
        CREATE TABLE ticks (at timestamptz);
        SELECT strata.create_model('hours', 'TABLE ticks', 'at', '1 hour', '2024-01-01',
                                   stop => '2024-01-10');
        SELECT strata.refresh('hours'))");
    db.exec("INSERT INTO ticks SELECT generate_series(timestamptz '2024-01-01', '2024-01-09', "
            "'2 hours')");
    db.exec("CALL strata.run('hours')");
    CHECK(db.rows("SELECT count(*), count(DISTINCT xmin::text) FROM hours") == Rows{"97|1"});
}
