#include "support/features.h"

#include <array>

#include "common/data.h"
#include "support/files.h"

namespace strata::test {
namespace {

constexpr const char* kRun = "CALL strata.run(until => '2024-01-14 06:00+00')";

constexpr std::array kVisible = {
    "TABLE strata.models",
    "TABLE strata.inputs",
    "TABLE strata.intervals",
    "TABLE strata.schedules",
    "TABLE strata.audits",
    "SELECT model, state, blocked_by, since, upper, owed, version, oldest_version, last_success, "
    "last_error, failing_since FROM strata.status",
    "TABLE daily",
    "TABLE daily_live",
    "TABLE rolling",
    "TABLE order_log",
    "TABLE by_region",
    "TABLE frozen",
    R"(SELECT * FROM strata.changes(NULL::"Ware house".monthly))",
    "SELECT * FROM strata.changes(NULL::latest_stock)",
    "SELECT tgrelid::regclass, tgname, tgenabled FROM pg_trigger "
    "WHERE NOT tgisinternal AND tgrelid::regclass::text NOT LIKE 'strata.%'",
    "SELECT oid::regclass, relacl IS NULL, relrowsecurity, relreplident FROM pg_class "
    "WHERE relname LIKE 'daily%'"};

struct Expectation {
    const char* actual;
    const char* wanted;
};

constexpr std::array<Expectation, 11> kAfterwards{{
    {"SELECT * FROM daily WHERE day >= '2024-01-01'",
     "SELECT date_trunc('day', at), region, sum(amount) FROM named_orders GROUP BY 1, 2"},
    {"SELECT sum(total) FROM daily WHERE day < '2024-01-01'", "SELECT 36"},
    {"TABLE daily_live", "TABLE daily"},
    {R"(SELECT month, total FROM "Ware house".monthly)",
     "SELECT date '2024-01-01', sum(amount) FROM orders"},
    {R"(SELECT total FROM strata.as_of(NULL::"Ware house".monthly, 1))", "SELECT 217"},
    {"SELECT * FROM rolling WHERE day >= '2024-01-10'",
     "SELECT date '2024-01-10' + n, sum(amount) FROM generate_series(0, 3) n, orders "
     "WHERE (at AT TIME ZONE 'Europe/Vienna')::date - date '2024-01-10' BETWEEN n - 2 AND n "
     "GROUP BY 1"},
    {"SELECT min(day) FROM rolling", "SELECT date '2024-01-05'"},
    {"SELECT id FROM order_log", "SELECT generate_series(1, 8) UNION ALL SELECT id FROM orders"},
    {"TABLE latest_stock", "TABLE stock"},
    {"TABLE by_region", "SELECT region, sum(total) FROM daily GROUP BY 1"},
    {"TABLE frozen", "SELECT 2"},
}};

Rows sorted_rows(Connection& db, const std::string& query) {
    return db.column("SELECT q::text COLLATE \"C\" FROM (" + query + ") q ORDER BY 1");
}

} // namespace

void load_features(const Cluster& cluster, const std::string& database, const std::string& role) {
    cluster.run({"psql", "-X", "-v", "ON_ERROR_STOP=1", "--username", role, database},
                read_file(repository_path("test/stored/features.sql")));
}

Rows describe_features(Connection& db) {
    Rows all;
    for (const char* query : kVisible) {
        const Rows rows = sorted_rows(db, query);
        all.insert(all.end(), rows.begin(), rows.end());
    }
    return all;
}

Rows faults_in_carrying_on(Connection& db) {
    db.exec("INSERT INTO orders (at, region, amount) "
            "VALUES ('2024-01-09 12:00+00', 1, 1000), ('2024-01-12 10:00+00', 2, 2000); "
            "UPDATE stock SET quantity = 8, updated_at = '2024-01-13' WHERE item = 'nut'");
    db.exec(kRun);

    Rows faults;
    for (const auto& [actual, wanted] : kAfterwards) {
        if (sorted_rows(db, actual) != sorted_rows(db, wanted)) {
            faults.emplace_back(actual);
        }
    }
    if (db.error("DELETE FROM daily").sqlstate != "55000") {
        faults.emplace_back("the write guard");
    }
    db.exec("UPDATE orders SET amount = -1 WHERE at::date = '2024-01-10'");
    if (db.error(kRun).sqlstate != "23514") {
        faults.emplace_back("the audit");
    }
    return faults;
}

} // namespace strata::test
