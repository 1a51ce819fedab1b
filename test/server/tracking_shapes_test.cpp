// Pasted queries of many shapes, under random writes. After each round the live view must equal the
// query as PostgreSQL runs it, and after a refresh so must the model.
#include <random>

#include "support/harness.h"

using namespace strata::test;

namespace {

// Whether a refresh must read "sales" by its index, and "visits" by its partitions.
enum class Reads { narrowly, anyhow };

struct Shape {
    const char* name;
    Reads reads;
    const char* query; // its time column is "day"
};

const Shape kShapes[] = {
    {"plain_rows", Reads::narrowly, "SELECT at AS day, shop, amount FROM sales"},
    {"truncated", Reads::narrowly,
     "SELECT date_trunc('day', at) AS day, shop, sum(amount) FROM sales GROUP BY 1, 2"},
    {"cast_to_date", Reads::narrowly, "SELECT at::date AS day, count(*) FROM sales GROUP BY 1"},
    {"binned", Reads::narrowly,
     "SELECT date_bin('6 hours', at, '2020-01-01Z') AS day, count(*) FROM sales GROUP BY 1"},
    {"bucketed", Reads::narrowly,
     "SELECT strata.bucket('1 day', at, 'Europe/Vienna') AS day, avg(amount) FROM sales GROUP BY 1"},
    {"other_zone", Reads::narrowly,
     "SELECT (at AT TIME ZONE 'Asia/Tokyo')::date AS day, count(*) FROM sales GROUP BY 1"},
    {"shifted", Reads::narrowly,
     "SELECT (at - interval '5 hours')::date AS day, count(*) FROM sales GROUP BY 1"},
    {"partitioned", Reads::narrowly,
     "SELECT date_trunc('day', at) AS day, count(DISTINCT shop) FROM visits GROUP BY 1"},
    {"inner_join", Reads::narrowly,
     "SELECT at::date AS day, city, sum(amount) FROM sales JOIN shops USING (shop) GROUP BY 1, 2"},
    {"kept_side", Reads::narrowly,
     "SELECT at::date AS day, city, count(*) FROM sales LEFT JOIN shops USING (shop) GROUP BY 1, 2"},
    {"nullable_side", Reads::anyhow,
     "SELECT at::date AS day, city, count(*) FROM shops LEFT JOIN sales USING (shop) GROUP BY 1, 2"},
    {"null_replaced", Reads::anyhow,
     "SELECT coalesce(at::date, '2020-03-25') AS day, city, count(*) "
     "FROM (SELECT * FROM sales WHERE amount > 90) s RIGHT JOIN shops USING (shop) GROUP BY 1, 2"},
    {"full_join", Reads::narrowly,
     "SELECT day, sold, seen FROM (SELECT at::date AS day, count(*) AS sold FROM sales GROUP BY 1) s "
     "FULL JOIN (SELECT at::date AS day, count(*) AS seen FROM visits GROUP BY 1) v USING (day)"},
    {"anti_join", Reads::anyhow,
     "SELECT at AS day, shop FROM sales s "
     "WHERE NOT EXISTS (SELECT FROM visits v WHERE v.shop = s.shop AND v.at::date = s.at::date)"},
    {"self_join", Reads::anyhow,
     "SELECT a.at::date AS day, count(*), sum(b.amount) FROM sales a JOIN sales b "
     "ON b.shop = a.shop AND b.at BETWEEN a.at - interval '2 days' AND a.at GROUP BY 1"},
    {"untied_self_join", Reads::anyhow,
     "SELECT a.at::date AS day, count(*) FROM sales a JOIN sales b USING (amount) GROUP BY 1"},
    {"cte", Reads::narrowly,
     "WITH big AS (SELECT * FROM sales WHERE amount > 30) "
     "SELECT at::date AS day, sum(amount) FROM big GROUP BY 1"},
    {"cte_used_twice", Reads::anyhow,
     "WITH d AS MATERIALIZED (SELECT at::date AS day, sum(amount) AS total FROM sales GROUP BY 1) "
     "SELECT a.day, a.total - b.total AS growth FROM d a LEFT JOIN d b ON b.day = a.day - 1"},
    {"recursive_cte", Reads::anyhow,
     "WITH RECURSIVE r (day, n) AS (SELECT at::date, amount / 40 FROM sales "
     "UNION ALL SELECT day + 1, n - 1 FROM r WHERE n > 0) SELECT day, count(*) FROM r GROUP BY 1"},
    {"union_all", Reads::narrowly,
     "SELECT at AS day, amount FROM sales UNION ALL SELECT at, 0 FROM visits"},
    {"union_distinct", Reads::narrowly,
     "SELECT at::date AS day, shop FROM sales UNION SELECT at::date, shop FROM visits"},
    {"difference", Reads::narrowly,
     "SELECT at::date AS day, shop FROM visits EXCEPT SELECT at::date, shop FROM sales"},
    {"through_view", Reads::narrowly, "SELECT day, max(total) FROM shop_days GROUP BY 1"},
    {"with_having", Reads::narrowly,
     "SELECT at::date AS day, shop FROM sales GROUP BY 1, 2 HAVING sum(amount) > 80"},
    {"sets_with_time", Reads::narrowly,
     "SELECT at::date AS day, shop, count(*) FROM sales GROUP BY at::date, ROLLUP (shop)"},
    {"sets_without_time", Reads::anyhow,
     "SELECT coalesce(at::date, '2020-03-22') AS day, shop, count(*) FROM sales "
     "GROUP BY CUBE (at::date, shop)"},
    {"first_of_day", Reads::narrowly,
     "SELECT DISTINCT ON (at::date) at::date AS day, id FROM sales ORDER BY at::date, amount, id"},
    {"last_of_shop", Reads::anyhow,
     "SELECT DISTINCT ON (shop) at AS day, shop FROM sales ORDER BY shop, amount DESC, id"},
    {"window_within_day", Reads::narrowly,
     "SELECT at AS day, rank() OVER (PARTITION BY at::date ORDER BY amount) FROM sales"},
    {"rolling_window", Reads::anyhow,
     "SELECT day, sum(total) OVER (ORDER BY day RANGE '2 days' PRECEDING) FROM shop_days"},
    {"running_total", Reads::anyhow,
     "SELECT day, shop, sum(total) OVER (PARTITION BY shop ORDER BY day) FROM shop_days"},
    {"previous_row", Reads::anyhow,
     "SELECT at AS day, lag(amount) OVER (ORDER BY at, id) FROM sales"},
    {"top_rows", Reads::anyhow,
     "SELECT at AS day, id FROM sales ORDER BY amount DESC, id LIMIT 30"},
    {"limit_within", Reads::anyhow,
     "SELECT at::date AS day, count(*) FROM (SELECT * FROM sales ORDER BY id OFFSET 5 LIMIT 60) s "
     "GROUP BY 1"},
    {"share_of_all", Reads::anyhow,
     "SELECT at::date AS day, sum(amount) * 1000 / (SELECT sum(amount) FROM sales) AS share "
     "FROM sales GROUP BY 1"},
    {"correlated", Reads::anyhow,
     "SELECT day, (SELECT count(*) FROM visits v WHERE v.at::date = d.day) FROM shop_days d"},
    {"lateral_latest", Reads::anyhow,
     "SELECT s.at AS day, v.at FROM sales s, "
     "LATERAL (SELECT at FROM visits WHERE at < s.at ORDER BY at DESC LIMIT 1) v"},
    {"first_seen", Reads::anyhow, "SELECT min(at) AS day, amount FROM sales GROUP BY amount"},
};

// The models cover two weeks in Vienna, with a clock change. Rows also fall outside them.
const std::string kSchema = R"(
    SET timezone = 'Europe/Vienna';
    SET jit = off;
    CREATE TABLE shops (shop int PRIMARY KEY, city text);
    CREATE TABLE sales (id serial, at timestamptz, shop int, amount int);
    CREATE INDEX ON sales (at);
    CREATE TABLE visits (id serial, at timestamptz, shop int) PARTITION BY RANGE (at);
    CREATE TABLE visits_early PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2020-03-26');
    CREATE TABLE visits_late PARTITION OF visits FOR VALUES FROM ('2020-03-26') TO (MAXVALUE);
    CREATE VIEW shop_days AS
        SELECT at::date AS day, shop, sum(amount) AS total FROM sales GROUP BY 1, 2;

    CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
    CREATE FUNCTION some_time() RETURNS timestamptz LANGUAGE sql
        RETURN timestamptz '2020-03-20' + pick(18 * 24) * interval '1 hour' -
               pick(2) * interval '1 microsecond';
    SELECT setseed(0);
    INSERT INTO shops SELECT n, 'city ' || n % 3 FROM generate_series(1, 6) n;
    INSERT INTO sales (at, shop, amount) SELECT some_time(), pick(6), pick(100) FROM generate_series(1, 90);
    INSERT INTO visits (at, shop) SELECT some_time(), pick(6) FROM generate_series(1, 60))";

const char* const kWrites[] = {
    "INSERT INTO sales (at, shop, amount) VALUES (some_time(), pick(6), pick(100))",
    "INSERT INTO sales (at, shop, amount) VALUES (NULL, pick(6), pick(100))",
    "UPDATE sales SET at = some_time() WHERE id % 45 = (SELECT pick(45))",
    "UPDATE sales SET amount = pick(100), shop = pick(6) WHERE id % 45 = (SELECT pick(45))",
    "DELETE FROM sales WHERE id % 90 = (SELECT pick(90))",
    "INSERT INTO visits (at, shop) VALUES (some_time(), pick(6))",
    "UPDATE visits SET at = some_time() WHERE id % 30 = (SELECT pick(30))",
    "DELETE FROM visits WHERE id % 60 = (SELECT pick(60))",
    "UPDATE shops SET city = 'city ' || pick(4) WHERE shop = (SELECT pick(7))",
};

void create_model(Connection& db, const Shape& shape) {
    db.exec("SELECT strata.create_model($1, $2, 'day', '1 day', '2020-03-22', "
            "stop => '2020-04-05', track => true)",
            {shape.name, shape.query});
}

Rows rows_of(Connection& db, const std::string& from) {
    return db.column("SELECT r::text FROM " + from + " r ORDER BY 1");
}

Rows truth(Connection& db, const Shape& shape) {
    return rows_of(db, std::string("(SELECT * FROM (") + shape.query +
                           ") q WHERE day >= '2020-03-22' AND day < '2020-04-05')");
}

// Random writes may empty a model's oldest day, which a refresh takes for a purge of the source.
void refresh(Connection& db, const std::string& model) {
    try {
        db.exec("SELECT count(*) FROM strata.refresh($1)", {model});
    } catch (const SqlError& error) {
        REQUIRE_THAT(error.report.hint, contains("discard => true"));
        db.exec("SELECT strata.restate(model, lower(period), upper(period), discard => true) "
                "FROM strata.plan($1)",
                {model});
        db.exec("SELECT count(*) FROM strata.refresh($1)", {model});
    }
}

} // namespace

TEST_CASE("models and live views of every shape equal their queries", "[tracking][shapes]") {
    Database db;
    db.exec(kSchema);
    for (const Shape& shape : kShapes) {
        INFO(shape.name);
        create_model(db, shape);
        db.exec("SELECT strata.create_live_view($1::text::regclass, $1 || '_live')", {shape.name});
        REQUIRE(truth(db, shape).size() > 1);
    }

    std::mt19937 random(1);
    for (int round = 0; round < 25; ++round) {
        for (auto writes = 1 + random() % 3; writes > 0; --writes) {
            db.exec(kWrites[random() % std::size(kWrites)]);
        }
        for (const Shape& shape : kShapes) {
            INFO(shape.name << ", round " << round);
            const std::string model = shape.name;
            const Rows expected = truth(db, shape);
            REQUIRE(rows_of(db, model + "_live") == expected);

            // Some rounds are left to pile up.
            if (random() % 4 != 0) {
                refresh(db, model);
                REQUIRE(rows_of(db, model) == expected);
            }
        }
    }
}

TEST_CASE("plain shapes read their sources by index or by partition", "[tracking][shapes]") {
    Database db;
    db.exec(kSchema);
    db.exec("INSERT INTO sales (at, shop, amount) SELECT timestamptz '2019-01-01' + "
            "n * interval '1 hour', n % 6, n % 100 FROM generate_series(1, 20000) n; ANALYZE");
    for (const Shape& shape : kShapes) {
        if (shape.reads == Reads::anyhow) {
            continue;
        }
        create_model(db, shape);
        const std::string plan = db.value(
            "SELECT string_agg(line, E'\\n') FROM strata.explain($1, '2020-04-01', '2020-04-02') line",
            {shape.name});
        INFO(shape.name << "\n" << plan);
        const auto reads = [&](const char* table) {
            return db.number("SELECT count(*) FROM strata.inputs "
                             "WHERE model = $1::regclass AND input = $2::regclass",
                             {shape.name, table}) == 1;
        };
        if (reads("sales")) {
            CHECK_THAT(plan, contains("sales_at_idx") && contains("Index Cond: ((at >= ") &&
                                 !contains("Seq Scan on sales"));
        }
        if (reads("visits")) {
            CHECK_THAT(plan, contains("visits_late") && !contains("visits_early"));
        }
    }
}
