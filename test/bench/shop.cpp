// A shop's dashboard queries, pasted into `materialize` as they are.
//
// Each figure is the plain query's backend CPU over a refresh's. The model has the indexes that
// `advise` names, and parallel plans are off.
#include <iostream>

#include "cases.h"

namespace strata::bench {
namespace {

// These rounds may fill caches, and do not count.
constexpr int kFirstRounds = 2;

// In a change, :round counts from 0.
const std::string kTwentySales =
    "INSERT INTO orders(customer, product, at, amount) SELECT 1 + (i * 37 + :round * 11) % 2000, "
    "1 + i * 7 % 200, now() - interval '1 hour', 5 FROM generate_series(1, 20) i";

struct ShopQuery {
    std::string name;
    double target;
    std::string query;
    std::string change = kTwentySales;
    std::string setup{};
};

const std::vector<ShopQuery> kKeyQueries = {
    {.name = "two tables change",
     .target = 30,
     .query =
         "SELECT category, count(*) AS n, sum(amount) AS total FROM orders o JOIN customers c ON c.id = o.customer JOIN products p ON p.id = o.product GROUP BY 1",
     .change =
         "INSERT INTO customers VALUES (3000 + :round, 'AX'); INSERT INTO orders(customer, product, at, amount) VALUES (3000 + :round, 1, now(), 1); " +
         kTwentySales},
    {.name = "char and numeric groups",
     .target = 30,
     .query =
         "SELECT country, tax, avg(amount) AS mean FROM orders o JOIN customers c ON c.id = o.customer JOIN products p ON p.id = o.product GROUP BY 1, 2"},
    {.name = "customer moves",
     .target = 30,
     .query =
         "SELECT country::text, sum(amount) AS total FROM orders o JOIN customers c ON c.id = o.customer JOIN products p ON p.id = o.product GROUP BY 1",
     .change = "UPDATE customers SET country = 'BX' WHERE id = 20 * :round + 20; " + kTwentySales},
    {.name = "left join",
     .target = 20,
     .query =
         "SELECT category, count(o.id) AS n, sum(amount) AS total FROM products p LEFT JOIN orders o ON o.product = p.id GROUP BY 1"},
    {.name = "grouped column twice",
     .target = 20,
     .query =
         "SELECT product % 2 AS a, product % 2 AS b, sum(amount) AS total FROM orders GROUP BY 1"},
    {.name = "pairs of keys",
     .target = 15,
     .query =
         "SELECT customer, product, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median FROM orders GROUP BY 1, 2",
     .change = "UPDATE orders SET amount = amount + 1 WHERE id % 1333 = :round",
     .setup = "CREATE INDEX ON orders(customer, product);"},
    {.name = "join without a key",
     .target = 10,
     .query = "SELECT name, at, amount FROM orders o JOIN customers c ON c.id = o.customer",
     .change = kTwentySales + "; DELETE FROM orders WHERE id = :round + 1"},
    {.name = "reloaded lookup",
     .target = 20,
     .query =
         "SELECT category, sum(amount) AS total FROM orders o JOIN customers c ON c.id = o.customer JOIN products p ON p.id = o.product GROUP BY 1",
     .change =
         "CREATE TEMP TABLE t AS TABLE products; DELETE FROM products; INSERT INTO products TABLE t; DROP TABLE t; " +
         kTwentySales},
};

const std::vector<ShopQuery> kLayerQueries = {
    {.name = "top hundred",
     .target = 10,
     .query =
         "SELECT c.id, name, sum(amount) AS total FROM orders JOIN customers c ON c.id = customer GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 100"},
    {.name = "rank",
     .target = 10,
     .query = "SELECT product, rank() OVER (ORDER BY sum(amount) DESC) FROM orders GROUP BY 1"},
    {.name = "share of total",
     .target = 10,
     .query =
         "SELECT product, sum(amount) / (SELECT sum(amount) FROM orders) AS share FROM orders GROUP BY 1"},
    {.name = "rollup",
     .target = 10,
     .query =
         "SELECT country, category, count(*) AS n, avg(amount) AS mean FROM orders JOIN customers c ON c.id = customer JOIN products p ON p.id = product GROUP BY ROLLUP (1, 2)"},
    {.name = "distinct count",
     .target = 10,
     .query =
         "SELECT category, count(DISTINCT customer) AS buyers, sum(amount) AS total FROM orders JOIN products p ON p.id = product GROUP BY 1"},
    {.name = "histogram",
     .target = 10,
     .query =
         "SELECT n, count(*) AS customers FROM (SELECT customer, count(*) AS n FROM orders GROUP BY 1) x GROUP BY 1"},
    {.name = "running total",
     .target = 10,
     .query =
         "SELECT at::date AS day, sum(sum(amount)) OVER (ORDER BY at::date) AS so_far FROM orders GROUP BY 1"},
    {.name = "site totals",
     .target = 10,
     .query =
         "SELECT (SELECT count(*) FROM orders) AS orders, (SELECT sum(amount) FROM orders WHERE product < 100) AS total, (SELECT count(*) FROM customers) AS customers"},
    {.name = "key not in output",
     .target = 10,
     .query =
         "SELECT id, row_number() OVER (PARTITION BY customer ORDER BY at, id) AS nth FROM orders"},
    {.name = "ranked share",
     .target = 10,
     .query =
         "SELECT product, rank() OVER (ORDER BY sum(amount) / (SELECT sum(amount) FROM orders) DESC), sum(amount) / sum(sum(amount)) OVER () AS share FROM orders GROUP BY 1"},
    {.name = "top distinct counts of a union",
     .target = 10,
     .query =
         "SELECT product, count(DISTINCT customer) AS buyers FROM (SELECT product, customer FROM orders WHERE amount < 10 UNION ALL SELECT product, customer FROM wishes) u GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
     .setup =
         "CREATE TABLE wishes AS SELECT id AS customer, unnest(tags) AS product FROM customers; ANALYZE wishes"},
    {.name = "window over a rollup",
     .target = 10,
     .query =
         "SELECT country, category, rank() OVER (PARTITION BY grouping(country, category) ORDER BY sum(amount) DESC) FROM orders JOIN customers c ON c.id = customer JOIN products p ON p.id = product GROUP BY ROLLUP (1, 2)"},
};

const std::vector<ShopQuery> kClockQueries = {
    {.name = "best sellers of 30 days",
     .target = 10,
     .query =
         "SELECT p.name, sum(l.amount) AS total, rank() OVER (ORDER BY sum(l.amount) DESC) FROM orders o JOIN lines l ON l.order_id = o.id JOIN products p ON p.id = l.product WHERE o.placed_at > now() - interval '30 days' GROUP BY p.id ORDER BY total DESC LIMIT 100",
     .change =
         "WITH sale AS (INSERT INTO orders(customer, product, placed_at, amount) VALUES (1 + :round, 1, now(), 5) RETURNING id) INSERT INTO lines SELECT id, 1 + (i * 7 + :round) % 200, 5 FROM sale, generate_series(1, 3) i",
     .setup =
         "ALTER TABLE orders RENAME at TO placed_at; ALTER TABLE products ADD name text; UPDATE products SET name = 'p' || id;"
         "CREATE TABLE lines AS SELECT id AS order_id, 1 + (product + i * 31) % 200 AS product, amount FROM orders, generate_series(1, 3) i; CREATE INDEX ON lines(order_id); ANALYZE lines, products"},
    {.name = "last year",
     .target = 10,
     .query =
         "SELECT product, sum(amount) AS total FROM orders WHERE at > now() - interval '365 days' GROUP BY 1"},
    {.name = "windows in filters",
     .target = 10,
     .query =
         "SELECT product, count(*) FILTER (WHERE at::date >= current_date - 7) AS week, sum(CASE WHEN now() - at < interval '30 days' THEN amount END) AS month, count(*) AS ever FROM orders GROUP BY 1"},
    {.name = "calendar",
     .target = 10,
     .query =
         "SELECT day, count(o.id) AS n FROM generate_series(current_date - 399, current_date, '1 day') day LEFT JOIN orders o ON date_trunc('day', at) = day GROUP BY 1"},
    {.name = "decay",
     .target = 10,
     .query =
         "SELECT product, round(sum(amount) / power(extract(epoch FROM now() - max(at)) / 3600 + 2, 1.8), 3) AS heat FROM orders GROUP BY 1"},
    {.name = "zone setting",
     .target = 10,
     .query =
         "SELECT (at AT TIME ZONE current_setting('TIMEZONE'))::date AS day, sum(amount) AS total FROM orders GROUP BY 1"},
    {.name = "unlabelled functions",
     .target = 10,
     .query =
         "SELECT product, sum(net(amount)) AS total FROM orders WHERE customer <> ALL (testers()) GROUP BY 1",
     .setup =
         "CREATE FUNCTION testers() RETURNS int[] LANGUAGE sql AS 'SELECT ARRAY[1, 2]';"
         "CREATE FUNCTION net(x numeric) RETURNS numeric LANGUAGE plpgsql AS 'BEGIN RETURN round(x / 1.2, 2); END';"},
};

std::string in_round(std::string change, int round) {
    const std::string variable = ":round";
    for (std::size_t at = 0; (at = change.find(variable, at)) != std::string::npos;) {
        change.replace(at, variable.size(), std::to_string(round));
    }
    return change;
}

struct ShopFigures {
    double query = 0;
    double refresh = 0;
    double first_build = 0;
    double plain_table = 0; // CREATE TABLE AS
    std::string scope{};
    std::string layers{}; // their size
};

// Of the orders, one in `thinning` is kept.
ShopFigures measure_query(Bench& bench, const ShopQuery& shop, int thinning = 1) {
    Connection& db = bench.new_database(Source::kShop);
    if (thinning > 1) {
        db.exec("DELETE FROM orders WHERE id % $1 <> 0", {thinning});
        db.exec("VACUUM FULL ANALYZE orders");
    }
    db.exec("SET max_parallel_workers_per_gather = 0;" + shop.setup);
    const std::string plain = "DO $$BEGIN PERFORM * FROM (" + shop.query + ") q; END$$";
    db.exec(plain);
    ShopFigures figures;
    figures.plain_table = cpu_seconds_of(db, "CREATE TABLE plain AS " + shop.query);
    figures.first_build = cpu_seconds_of(db, "CALL strata.materialize('model', " +
                                                 test::quote_literal(shop.query) + ")");
    create_advised_indexes(db, "model");
    db.exec("ANALYZE model");

    std::vector<double> refreshes;
    std::vector<double> queries;
    for (int round = 0; round < kFirstRounds + bench.rounds(); ++round) {
        db.exec(in_round(shop.change, round));

        // A query that reads the clock is compared at the refresh's.
        db.exec("BEGIN");
        const double refresh = cpu_seconds_of(db, "SELECT count(*) FROM strata.refresh('model')");
        if (round + 1 == kFirstRounds + bench.rounds()) {
            require_rows(db, "model", shop.query);
        }
        const double commit = cpu_seconds_of(db, "COMMIT");
        if (round >= kFirstRounds) {
            refreshes.push_back(refresh + commit);
            queries.push_back(cpu_seconds_of(db, plain));
        }
    }
    figures.query = median(queries);
    figures.refresh = median(refreshes);
    figures.scope = db.value("SELECT scope FROM strata.builds ORDER BY started_at DESC LIMIT 1");
    figures.layers = db.value("SELECT coalesce(pg_size_pretty(sum(size)), '') FROM strata.layers");
    bench.drop_databases();
    return figures;
}

std::vector<ShopQuery> chosen(const Bench& bench, std::vector<ShopQuery> queries) {
    std::erase_if(queries, [&](const ShopQuery& shop) {
        return shop.name.find(bench.options.query) == std::string::npos;
    });
    return queries;
}

void measure_queries(Bench& bench, const std::string& title, const std::vector<ShopQuery>& all) {
    std::cout << "\n| shop, " << title
              << " | query | refresh | ratio | scope | first build | layers |\n"
              << "| --- | --- | --- | --- | --- | --- | --- |\n";
    for (const ShopQuery& shop : chosen(bench, all)) {
        const ShopFigures figures = measure_query(bench, shop);
        const double ratio = figures.query / figures.refresh;
        std::cout << "| " << shop.name << " | " << duration(figures.query) << " | "
                  << duration(figures.refresh) << " | " << rounded(ratio) << "× | " << figures.scope
                  << " | " << duration(figures.first_build) << " | " << figures.layers << " |"
                  << std::endl;
        bench.report.at_least("shop, " + shop.name + ": times as fast as the query", ratio,
                              shop.target);
        if (!figures.layers.empty()) {
            bench.report.at_most("shop, " + shop.name + ": first build over CREATE TABLE AS",
                                 figures.first_build / figures.plain_table, 2);
        }
    }
}

} // namespace

void shop_keys(Bench& bench) {
    measure_queries(bench, "deltas and keys", kKeyQueries);
}

void shop_layers(Bench& bench) {
    measure_queries(bench, "layers", kLayerQueries);
}

void shop_growth(Bench& bench) {
    std::cout << "\n| shop, refresh | a tenth of the orders | all |\n| --- | --- | --- |\n";
    for (const ShopQuery& shop : chosen(bench, kLayerQueries)) {
        const double smaller = measure_query(bench, shop, 10).refresh;
        const double larger = measure_query(bench, shop).refresh;
        std::cout << "| " << shop.name << " | " << duration(smaller) << " | " << duration(larger)
                  << " |" << std::endl;
        bench.report.at_most("shop, " + shop.name + ": refresh with ten times the orders",
                             larger / smaller, 1.5);
    }
}

void shop_clock(Bench& bench) {
    measure_queries(bench, "the clock, settings and functions", kClockQueries);
}

// A refresh's fixed cost, beside what an application would write to keep the same totals. Each is a
// transaction of its own.
void one_row(Bench& bench) {
    const std::string totals = "SELECT customer, count(*) AS n, sum(amount) AS total FROM orders ";
    Connection& db = bench.new_database(Source::kShop);
    materialize_as_advised(db, "model", totals + "GROUP BY 1");
    db.exec("CREATE TABLE by_hand AS TABLE model; ALTER TABLE by_hand ADD PRIMARY KEY (customer);"
            "ANALYZE model, by_hand");
    std::vector<double> refreshes;
    std::vector<double> upserts;
    for (int round = 0; round < 40 * bench.rounds(); ++round) {
        const std::string id = db.value(
            "INSERT INTO orders(customer, product, at, amount) VALUES (1 + $1::int * 37 % 2000, 1, now(), 5) RETURNING id",
            {round});
        refreshes.push_back(cpu_seconds_of(db, "SELECT count(*) FROM strata.refresh('model')"));
        upserts.push_back(cpu_seconds_of(
            db, "INSERT INTO by_hand AS h " + totals + "WHERE id = " + id +
                    " GROUP BY 1 ON CONFLICT (customer) "
                    "DO UPDATE SET n = h.n + excluded.n, total = h.total + excluded.total"));
    }
    require_rows(db, "model", "TABLE by_hand");
    std::cout << "\n| one row | refresh | upsert |\n| --- | --- | --- |\n| totals | "
              << duration(median(refreshes)) << " | " << duration(median(upserts)) << " |\n";
    bench.report.at_most("one row: a refresh over a hand-written upsert",
                         median(refreshes) / median(upserts), 3);
}

} // namespace strata::bench
