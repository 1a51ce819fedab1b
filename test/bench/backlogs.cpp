// The cases in which the work that is owed has an awkward pattern.
#include "cases.h"

namespace strata::bench {
namespace {

constexpr double kFixedSeconds = 5.5;

// Two models of one query owe the same work. run() does it for one, and refresh() for the other.
void run_against_refresh(Bench& bench, Connection& db, const std::string& title,
                         const std::string& until, Contest contest) {
    contest.contenders = {{"refresh",
                           "SELECT count(*) FROM strata.refresh('by_refresh', " + until + ")", "",
                           "by_refresh"},
                          {"run", "CALL strata.run('by_run', " + until + ")", "", "by_run"}};
    const std::vector<Cost> costs = hold(db, contest);
    Report::table(title, costs);
    bench.report.at_most(title + ": run over refresh", costs[1].seconds / costs[0].seconds, 2);
}

} // namespace

// The fixed cost is a sleep, so one round is enough.
void fixed_cost(Bench& bench) {
    Connection& db = bench.db;
    create_events(db, "events", 366, 10);
    const std::string query =
        kNarrow.query("ts >= $1 AND ts < $2 AND (SELECT true FROM pg_sleep(" +
                      std::to_string(kFixedSeconds * bench.options.scale) + "))");
    for (const char* model : {"by_refresh", "by_run"}) {
        db.exec("SELECT strata.create_model($1, $2, 'day', '1 day', day(1), track => false)",
                {model, query});
    }
    run_against_refresh(bench, db, "366 days of a query with a fixed cost", "day(367)",
                        {.rounds = 1, .warm_up = false});
}

void scattered_days(Bench& bench) {
    Connection& db = bench.db;
    const Rollup rollup{"kind", "events", 361};
    create_events(db, "events", 360, bench.scaled(1000));
    db.exec("DROP INDEX events_ts_idx");
    Contest contest{
        .contenders = {rollup.by_model(db, "model"), rollup.by_model(db, "whole", "whole"),
                       rollup.select()},
        .rounds = bench.rounds(),
        .change =
            [](int round) {
                return "INSERT INTO events SELECT e.* FROM generate_series(1, 360, 2) d, events_of(d, 1, " +
                       std::to_string(round) + ") e";
            },
        .checkpoint = false};

    // This model is never refreshed again, so its live view computes the changed days each time.
    rollup.by_model(db, "stale", "whole");
    db.exec("SELECT strata.create_live_view('stale', 'live')");
    contest.contenders.push_back({"live view", "EXPLAIN (ANALYZE, TIMING OFF) TABLE live"});

    const std::vector<Cost> costs = hold(db, contest);
    require_rows(db, "live", rollup.query());
    Report::table("180 scattered days of an unindexed source", costs);
    for (const std::size_t i : {0, 1, 3}) {
        bench.report.at_most("180 scattered days, " + costs[i].name +
                                 ": time over the whole query's",
                             costs[i].seconds / costs[2].seconds, 2);
    }
}

void many_ranges(Bench& bench) {
    Connection& db = bench.db;
    const std::string ranges = std::to_string(bench.scaled(4000));
    const std::string until = "day(1) + " + ranges + " * interval '2 hours'";
    create_events(db, "events", 0, 1);
    for (const char* model : {"by_refresh", "by_run"}) {
        db.exec("SELECT strata.create_model($1, $2, 'day', '1 hour', day(1), track => true)",
                {model, kNarrow.query("ts >= $1 AND ts < $2", "date_trunc('hour', ts)")});
        db.exec("SELECT count(*) FROM strata.refresh($1, " + until + ")", {model});
    }
    run_against_refresh(
        bench, db, ranges + " separate hours", until,
        {.rounds = bench.few_rounds(),
         .change =
             [&](int) {
                 return "INSERT INTO events SELECT day(1) + i * interval '2 hours', 1, 1, 1 FROM generate_series(0, " +
                        ranges + " - 1) i";
             },
         .checkpoint = false,
         .warm_up = false});
}

} // namespace strata::bench
