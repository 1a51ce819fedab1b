#include "workload.h"

namespace strata::bench {
namespace {

std::string day(int number) {
    return "day(" + std::to_string(number) + ")";
}

} // namespace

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

void create_events(Connection& db, const std::string& table, int days, int per_day, int copies) {
    db.exec(
        "CREATE TABLE " + table +
        " (ts timestamptz NOT NULL, user_id int NOT NULL, kind int NOT NULL, amount bigint NOT NULL)");
    // A day at a time, so that the table is in the order of arrival whatever the plan.
    for (int number = 1; number <= days; ++number) {
        db.exec(
            "INSERT INTO " + table +
                " SELECT ts, user_id + 89000 * generate_series(0, $3 - 1), kind, amount FROM events_of($1, $2, 0)",
            {number, per_day, copies});
    }
    db.exec("CREATE INDEX ON " + table + " (ts)");
    db.exec("VACUUM ANALYZE " + table);
}

void add_late_events(Connection& db, const std::string& table, int end, int per_day, int round) {
    db.exec("INSERT INTO " + table +
                " SELECT e.* FROM generate_series($1 - 3, $1 - 1) d, events_of(d, $2, $3) e",
            {end, std::max(1, per_day / 100), round});
    db.exec("VACUUM " + table);
}

// Vacuumed, so that no contender pays for setting hint bits or skipping dead rows for the others.
void change_all_events(Connection& db, const std::string& table, int end) {
    db.exec("UPDATE " + table + " SET amount = amount + 1 WHERE ts >= " + day(end - 3));
    db.exec("VACUUM " + table);
}

std::string Rollup::query(const std::string& condition) const {
    return "SELECT date_trunc('day', ts) AS day, " + key +
           ", count(*) AS n, sum(amount) AS total FROM " + source + " WHERE " + condition +
           " GROUP BY 1, 2";
}

std::string Rollup::indexes(const std::string& table) const {
    return "CREATE UNIQUE INDEX ON " + table + " (day, " + key + ");" +
           (key == "user_id" ? "CREATE INDEX ON " + table + " (user_id);" : "");
}

std::string Rollup::define(const std::string& model, const std::string& options) const {
    return "SELECT strata.create_model('" + model + "', $$" + query("ts >= $1 AND ts < $2") +
           "$$, 'day', '1 day', day(1)" + options + ");" + indexes(model);
}

std::string Rollup::refresh(const std::string& model) const {
    return "SELECT count(*) FROM strata.refresh('" + model + "', " + day(end) + ")";
}

std::string Rollup::last_three_days() const {
    return "ts >= " + day(end - 3) + " AND ts < " + day(end);
}

Contender Rollup::by_model(Connection& db, const std::string& model) const {
    db.exec(define(model));
    db.exec(refresh(model));
    return {"pg_strata", refresh(model),
            "SELECT strata.restate('" + model + "', " + day(end - 3) + ")", model};
}

Contender Rollup::by_delete_and_insert(Connection& db) const {
    db.exec("CREATE TABLE plain AS " + query("true") + " ORDER BY 1;" + indexes("plain"));
    db.exec("VACUUM ANALYZE plain");
    return {"DELETE + INSERT",
            "DELETE FROM plain WHERE day >= " + day(end - 3) + " AND day < " + day(end) +
                "; INSERT INTO plain " + query(last_three_days()),
            "", "plain"};
}

Contender Rollup::by_materialized_view(Connection& db, bool concurrently) const {
    const std::string view = concurrently ? "concurrent_view" : "plain_view";
    db.exec("CREATE MATERIALIZED VIEW " + view + " AS " + query("true") + ";" + indexes(view));
    db.exec("VACUUM ANALYZE " + view);
    const std::string how = concurrently ? " CONCURRENTLY" : "";
    return {"REFRESH" + how, "REFRESH MATERIALIZED VIEW" + how + " " + view, "", view};
}

Contender Rollup::select(const std::string& condition) const {
    return {"SELECT alone", "EXPLAIN (ANALYZE, TIMING OFF) " + query(condition)};
}

} // namespace strata::bench
