// A running balance that is carried forward with previous_rows().
#include "cases.h"

namespace strata::bench {
namespace {

constexpr const char* kBalances = R"(
    SELECT $1::date AS day, account, sum(amount) AS balance
    FROM (SELECT * FROM strata.previous_rows() AS p(account int, balance numeric)
          UNION ALL SELECT account, amount FROM ledger WHERE day >= $1 AND day < $2) x(account, amount)
    GROUP BY account)";

// The table "today" says how far the ledger goes.
void create_balances(Connection& db, int years, int accounts) {
    db.exec(
        "CREATE TABLE today AS SELECT make_date(2010 + " + std::to_string(years) +
        ", 1, 1) AS day;"
        "CREATE TABLE accounts AS SELECT generate_series(1, " +
        std::to_string(accounts) +
        ") AS account;"
        "CREATE TABLE ledger AS SELECT date '2010-01-01' + n AS day, account, (n + account) % 9 AS amount "
        "FROM today, generate_series(0, day - date '2010-01-01' - 1) n, accounts ORDER BY 1;"
        "CREATE INDEX ON ledger (day); ANALYZE");
    db.exec(
        "SELECT strata.create_model('balances', $1, 'day', '1 day', '2010-01-01', track => true)",
        {kBalances});
    db.exec("SELECT count(*) FROM strata.refresh('balances', (TABLE today))");
    db.exec("VACUUM ANALYZE");
}

} // namespace

void carried_balance(Bench& bench) {
    Contest contest{
        .rounds = bench.many_rounds(),
        .change =
            [](int) {
                return "INSERT INTO ledger SELECT day, account, 1 FROM today, accounts; UPDATE today SET day = day + 1";
            },
        .checkpoint = false};
    for (const int years : {1, 10}) {
        Connection& db = bench.new_database();
        create_balances(db, years, bench.scaled(500));
        contest.contenders.push_back(
            {.name = years == 1 ? "1 year" : "10 years",
             .timed = "SELECT count(*) FROM strata.refresh('balances', (TABLE today))",
             .db = &db});
    }
    const std::vector<Cost> costs = hold(*contest.contenders[0].db, contest);
    for (const Contender& contender : contest.contenders) {
        contender.db->exec(
            "CREATE VIEW latest AS SELECT account, balance FROM balances JOIN today ON balances.day = today.day - 1");
        require_rows(*contender.db, "latest",
                     "SELECT account, sum(amount)::numeric FROM ledger GROUP BY 1");
    }
    Report::table("adding a day to a carried balance, by length of history", costs);
    bench.report.at_most("a carried balance, ten times the history: time",
                         costs[1].seconds / costs[0].seconds, 1.3);
}

} // namespace strata::bench
