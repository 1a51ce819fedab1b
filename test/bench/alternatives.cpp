// The cases that set pg_strata beside other ways to do the same.
#include <thread>

#include "workload.h"

namespace strata::bench {
namespace {

// The first three contenders of a contest over the last three days.
enum { kModel, kSelect, kDeleteInsert };

// TimescaleDB has a copy of the events, since it needs a hypertable.
bool add_continuous_aggregate(Connection& db, const Rollup& rollup, Contest& contest) {
    if (db.value("SHOW shared_preload_libraries") != "timescaledb") {
        return false;
    }
    db.exec("CREATE EXTENSION timescaledb");
    db.exec("CREATE TABLE hyper (LIKE events); SELECT create_hypertable('hyper', 'ts', "
            "chunk_time_interval => interval '1 day'); INSERT INTO hyper TABLE events");
    db.exec("VACUUM ANALYZE hyper");
    db.exec(
        "CREATE MATERIALIZED VIEW continuous WITH (timescaledb.continuous, timescaledb.materialized_only) "
        "AS SELECT time_bucket('1 day', ts) AS day, " +
        rollup.key + ", count(*) AS n, sum(amount) AS total FROM hyper GROUP BY 1, 2");
    contest.contenders.push_back(
        {"TimescaleDB", "CALL refresh_continuous_aggregate('continuous', day(28), day(31))", "",
         "continuous"});
    return true;
}

std::vector<Cost> three_days(Bench& bench, const Rollup& rollup, bool late) {
    Connection& db = bench.db;
    const int per_day = bench.scaled(kEventsPerDay);
    create_events(db, "events", 30, per_day);
    Contest contest{{rollup.by_model(db, "model"), rollup.select(rollup.last_three_days()),
                     rollup.by_delete_and_insert(db)},
                    bench.rounds};

    // A materialized view does the same work whatever has changed, so one case is enough for it.
    if (late) {
        contest.contenders.push_back(rollup.by_materialized_view(db, false));
        contest.contenders.push_back(rollup.by_materialized_view(db, true));
    }
    std::vector<std::string> sources{"events"};
    if (add_continuous_aggregate(db, rollup, contest)) {
        sources.emplace_back("hyper");
    }
    contest.change = [&](int round) {
        for (const std::string& source : sources) {
            late ? add_late_events(db, source, 31, per_day, round)
                 : change_all_events(db, source, 31);
        }
    };
    return hold(db, contest);
}

} // namespace

void wide_late(Bench& bench) {
    const std::vector<Cost> costs = three_days(bench, kWide, true);
    bench.report.charted_table("wide, late rows in three days", costs);
    bench.report.at_least("wide, late: times as fast as DELETE + INSERT",
                          costs[kDeleteInsert].seconds / costs[kModel].seconds, 3);
    bench.report.at_least("wide, late: times less WAL",
                          costs[kDeleteInsert].wal_bytes / costs[kModel].wal_bytes, 4);
    bench.report.at_most("wide, late: time over the SELECT's",
                         costs[kModel].seconds / costs[kSelect].seconds, 2.2);
}

void wide_all(Bench& bench) {
    const std::vector<Cost> costs = three_days(bench, kWide, false);
    bench.report.charted_table("wide, every row of three days changed", costs);
    bench.report.at_least("wide, all: times as fast as DELETE + INSERT",
                          costs[kDeleteInsert].seconds / costs[kModel].seconds, 2.5);
    bench.report.at_least("wide, all: times less WAL",
                          costs[kDeleteInsert].wal_bytes / costs[kModel].wal_bytes, 6);
}

void narrow_late(Bench& bench) {
    const std::vector<Cost> costs = three_days(bench, kNarrow, true);
    bench.report.charted_table("narrow, late rows in three days", costs);
    bench.report.at_most("narrow, late: time over the SELECT's",
                         costs[kModel].seconds / costs[kSelect].seconds, 1.2);
}

void first_build(Bench& bench) {
    create_events(bench.db, "events", 30, bench.scaled(kEventsPerDay));
    const std::vector<Cost> costs = hold(
        bench.db, {{{"pg_strata", kWide.define("model") + kWide.refresh("model"),
                     "DROP TABLE IF EXISTS model", "model"},
                    {"CREATE TABLE AS",
                     "CREATE TABLE plain AS " + kWide.query("true") + ";" + kWide.indexes("plain"),
                     "DROP TABLE IF EXISTS plain", "plain"}},
                   bench.rounds});
    bench.report.charted_table("wide, first build with indexes", costs);
    bench.report.at_most("wide, first build: time over CREATE TABLE AS",
                         costs[0].seconds / costs[1].seconds, 1);
}

void tracked_ends(Bench& bench) {
    Connection& db = bench.db;
    create_events(db, "events", 30, bench.scaled(kEventsPerDay));
    db.exec(kWide.define("model", ", track => true"));
    db.exec(kWide.refresh("model"));

    const Contender model{"pg_strata", kWide.refresh("model")};
    Contender select = kWide.select("ts >= day(1) AND ts < day(2)");
    select.timed += ";" + kWide.select("ts >= day(30) AND ts < day(31)").timed;
    long long most_days = 0;
    const std::vector<Cost> ends = hold(
        db,
        {{model, select}, bench.rounds, [&](int round) {
             db.exec(
                 "INSERT INTO events SELECT e.* FROM unnest('{1,30}'::int[]) d, events_of(d, 1, 100 + $1) e",
                 {round});
             most_days = std::max(most_days,
                                  db.number("SELECT count(*) FROM strata.plan('model', day(31))"));
         }});
    Report::table("wide, tracked, a row in the first and last day", ends);
    bench.report.at_most("tracked, ends: days rebuilt", static_cast<double>(most_days), 2);
    bench.report.at_most("tracked, ends: time over their SELECT's",
                         ends[0].seconds / ends[1].seconds, 2.2);

    const std::vector<Cost> idle =
        hold(db, {.contenders = {model, kWide.select(kWide.last_three_days())},
                  .rounds = bench.rounds,
                  .checkpoint = false});
    Report::table("wide, tracked, nothing changed", idle);
    bench.report.at_least("tracked, idle: times as fast as the SELECT",
                          idle[1].seconds / idle[0].seconds, 200);
}

void bloat_and_readers(Bench& bench) {
    Connection& db = bench.db;
    create_events(db, "events", 30, bench.scaled(kEventsPerDay));
    const Contender model = kWide.by_model(db, "model");

    const double model_size = size_of(db, "model");

    // The reader's slowest query, planning and all, bounds its longest wait for a lock.
    Connection reader = db.connect();
    const std::string read = "SELECT n FROM model WHERE day = day(29) AND user_id = 1";
    reader.exec(read);
    double slowest = 0;
    for (int round = 0; round < 20; ++round) {
        change_all_events(db, "events", 31);
        db.exec(model.before);
        for (db.send(model.timed); db.busy();
             std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
            slowest = std::max(slowest, seconds_of([&] { reader.exec(read); }));
        }
        db.wait();
    }
    Report::remark("Of 20 refreshes beside a reader, " +
                   db.value("SELECT count(*) - 1 FROM strata.log WHERE method = 'swap'") +
                   " were by swap.");
    bench.report.at_most("20 refreshes of all: size over the first",
                         size_of(db, "model") / model_size, 1.1);
    bench.report.at_most("a reader's slowest query meanwhile, in ms", slowest * 1000, 50);
}

} // namespace strata::bench
