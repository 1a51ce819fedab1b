#include "workload.h"

namespace strata::bench {
namespace {

std::string day(int number) {
    return "day(" + std::to_string(number) + ")";
}

void create_generator(Connection& db) {
    db.exec(R"(
        CREATE FUNCTION day(number int) RETURNS timestamptz IMMUTABLE
            RETURN to_timestamp(1735689600 + 86400 * (number - 1));
        CREATE FUNCTION draw(i int, seed int, field int, choices int) RETURNS int IMMUTABLE
            RETURN (hashint4extended(i, seed + field * 100000000) & 2147483647) % choices;
        CREATE FUNCTION events_of(number int, count int, salt int)
            RETURNS TABLE (ts timestamptz, user_id int, kind int, amount bigint) IMMUTABLE
        BEGIN ATOMIC
            SELECT day(number) + i * (interval '24 hours' / count), draw(i, seed, 1, 89000),
                   draw(i, seed, 2, 20), draw(i, seed, 3, 10000)
            FROM generate_series(0, count - 1) i, (VALUES (salt * 1000 + number)) v(seed);
        END)");
}

void create_table(Connection& db, const std::string& table) {
    db.exec(
        "CREATE TABLE " + table +
        " (ts timestamptz NOT NULL, user_id int NOT NULL, kind int NOT NULL, amount bigint NOT NULL)");
}

// A day at a time, so that the table is in the order of arrival whatever the plan.
void load_events(Connection& db, const std::string& table, int days, int per_day, int copies) {
    for (int number = 1; number <= days; ++number) {
        db.exec(
            "INSERT INTO " + table +
                " SELECT ts, user_id + 89000 * generate_series(0, $3 - 1), kind, amount FROM events_of($1, $2, 0)",
            {number, per_day, copies});
    }
}

void create_shop(Connection& db, int orders) {
    db.exec(R"(
        CREATE TABLE customers(id int PRIMARY KEY, country char(2), name text, tags int[]);
        INSERT INTO customers SELECT i, chr(65 + i % 20) || 'X', 'c' || i, ARRAY[1 + i % 200, 1 + i % 7]
            FROM generate_series(1, 2000) i;
        CREATE TABLE products(id int PRIMARY KEY, category int, tax numeric(4, 2));
        INSERT INTO products SELECT i, i % 10, i % 3 * 0.07 FROM generate_series(1, 200) i;
        CREATE TABLE orders(id serial PRIMARY KEY, customer int NOT NULL, product int NOT NULL,
            at timestamptz NOT NULL, amount numeric(10, 2) NOT NULL))");
    db.exec(R"(
        INSERT INTO orders(customer, product, at, amount)
        SELECT 1 + abs(hashint4(i)) % 2000, 1 + abs(hashint4(-i)) % 200,
               now() - i * (interval '9600 hours' / $1::int), 1 + abs(hashint4(i + 7)) % 9000 / 100.0
        FROM generate_series(1, $1::int) i)",
            {orders});
    db.exec(
        "CREATE INDEX ON orders(customer); CREATE INDEX ON orders(product); CREATE INDEX ON orders(at)");
    db.exec("VACUUM ANALYZE");
}

} // namespace

Connection Bench::copy_database(const std::string& name, const std::string& original) const {
    cluster_.connect().exec("CREATE DATABASE " + name + " TEMPLATE " + original +
                            " STRATEGY file_copy");
    Connection db = cluster_.connect(name);
    db.set_timeout(kTimeoutSeconds);
    return db;
}

std::string Bench::template_of(Source source) {
    std::string name = "source_" + std::to_string(static_cast<int>(source));
    if (cluster_.connect().number("SELECT count(*) FROM pg_database WHERE datname = $1", {name}) >
        0) {
        return name;
    }
    if (source == Source::kNone) {
        Connection db = copy_database(name, "template0");
        db.exec("CREATE EXTENSION pg_strata");
        create_generator(db);
    } else if (source == Source::kEvents) {
        Connection db = copy_database(name, template_of(Source::kNone));
        create_events(db, "events", 30, scaled(kEventsPerDay));
        index_by_user(db, "events");
        db.exec(
            "CREATE TABLE users AS SELECT i AS id, i % 50 AS country, now() AS last_login "
            "FROM generate_series(0, 88999) i; ALTER TABLE users ADD PRIMARY KEY (id); CREATE INDEX ON users (country)");
        db.exec("VACUUM ANALYZE users");
    } else if (source == Source::kShop) {
        Connection db = copy_database(name, template_of(Source::kNone));
        create_shop(db, scaled(400'000));
    } else {
        Connection db = copy_database(name, template_of(Source::kNone));
        db.exec("CREATE EXTENSION timescaledb");
        create_table(db, "events");
        db.exec(
            "SELECT create_hypertable('events', 'ts', chunk_time_interval => interval '1 day')");
        load_events(db, "events", 30, scaled(kEventsPerDay), 1);
        index_by_user(db, "events");
        db.exec("VACUUM ANALYZE events");
    }
    return name;
}

Connection& Bench::new_database(Source source) {
    return databases_.emplace_back(
        copy_database("case_" + std::to_string(databases_.size()), template_of(source)));
}

void Bench::drop_databases() {
    while (!databases_.empty()) {
        databases_.pop_back();
        cluster_.connect().exec("DROP DATABASE case_" + std::to_string(databases_.size()) +
                                " WITH (FORCE)");
    }
}

bool Bench::has_extension(const std::string& name) const {
    return cluster_.connect().number("SELECT count(*) FROM pg_available_extensions WHERE name = $1",
                                     {name}) > 0;
}

void create_events(Connection& db, const std::string& table, int days, int per_day, int copies) {
    create_table(db, table);
    load_events(db, table, days, per_day, copies);
    db.exec("CREATE INDEX ON " + table + " (ts)");
    db.exec("VACUUM ANALYZE " + table);
}

void index_by_user(Connection& db, const std::string& table) {
    db.exec("CREATE INDEX ON " + table + " (user_id, ts)");
}

void create_advised_indexes(Connection& db, const std::string& model) {
    for (const std::string& index : db.column(
             "SELECT DISTINCT remedy FROM strata.advise($1) WHERE remedy LIKE 'CREATE INDEX%'",
             {model})) {
        db.exec(index);
    }
}

void materialize_as_advised(Connection& db, const std::string& model, const std::string& query) {
    db.exec("CALL strata.materialize($1, $2)", {model, query});
    create_advised_indexes(db, model);
}

Change new_events(const std::string& table, int first, int last, int per_day) {
    return [=](int round) {
        return "INSERT INTO " + table + " SELECT e.* FROM generate_series(" +
               std::to_string(first) + ", " + std::to_string(last) + ") d, events_of(d, " +
               std::to_string(per_day) + ", " + std::to_string(round) + ") e";
    };
}

Change all_events_from(const std::string& table, int first) {
    return [=](int) {
        return "UPDATE " + table + " SET amount = amount + 1 WHERE ts >= " + day(first);
    };
}

std::string Rollup::query(const std::string& condition, const std::string& bucket) const {
    return "SELECT " + (daily ? bucket + " AS day, " : "") + key +
           ", count(*) AS n, sum(amount) AS total" + more_aggregates + " FROM " + source +
           " WHERE " + condition + (daily ? " GROUP BY 1, 2" : " GROUP BY 1");
}

std::string Rollup::indexes(const std::string& table) const {
    return "CREATE UNIQUE INDEX ON " + table + (daily ? " (day, " : " (") + key + ");" +
           (daily && key == "user_id" ? "CREATE INDEX ON " + table + " (user_id);" : "");
}

std::string Rollup::last_three_days() const {
    return "ts >= " + day(end - 3) + " AND ts < " + day(end);
}

std::string Rollup::define(const std::string& model, const std::string& options) const {
    if (!daily) {
        return "SELECT strata.create_full_model('" + model + "', $$" + query() + "$$" + options +
               ");" + indexes(model);
    }
    return "SELECT strata.create_model('" + model + "', $$" + query("ts >= $1 AND ts < $2") +
           "$$, 'day', '1 day', day(1)" + (options.empty() ? ", track => false" : options) + ");" +
           indexes(model);
}

std::string Rollup::define_tracked(const std::string& model, const std::string& upkeep) const {
    return define(model) + "SELECT strata.alter_model('" + model +
           "', track => true); SELECT strata.set_upkeep('" + model + "', '" + upkeep + "');";
}

std::string Rollup::refresh(const std::string& model) const {
    return "SELECT count(*) FROM strata.refresh('" + model + "', " + day(end) + ")";
}

Contender Rollup::by_model(Connection& db, const std::string& model,
                           const std::string& upkeep) const {
    db.exec(define_tracked(model, upkeep));
    db.exec(refresh(model));
    return {upkeep == "auto" ? "pg_strata" : "pg_strata, '" + upkeep + "'", refresh(model), "",
            model, &db};
}

Contender Rollup::select(const std::string& condition) const {
    return {"SELECT alone", "EXPLAIN (ANALYZE, TIMING OFF) " + query(condition)};
}

} // namespace strata::bench
