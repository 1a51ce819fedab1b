// The cases that grow one thing and watch the cost.
#include <thread>

#include "cases.h"

namespace strata::bench {
namespace {

void read_many_intervals(Bench& bench, const std::string& unit, int years, int rows_each) {
    Connection& db = bench.db;
    const std::string name = unit + "s";
    const std::string title = std::to_string(years) + " years of " + name;
    const std::string end =
        "timestamptz '2015-01-01' + interval '" + std::to_string(years) + " years'";
    db.exec("CREATE TABLE plain_" + name +
            " AS SELECT ts, kind, kind::bigint AS total FROM generate_series('2015-01-01', " + end +
            " - interval '1 second', '1 " + unit + "') ts, generate_series(1, " +
            std::to_string(bench.scaled(rows_each)) + ") kind");
    db.exec("VACUUM ANALYZE plain_" + name);
    db.exec("SELECT strata.create_model($1, $2, 'ts', $3, '2015-01-01', track => false)",
            {name, "TABLE plain_" + name, "1 " + unit});
    const double seconds = seconds_of(
        [&] { db.exec("SELECT count(*) FROM strata.refresh($1, " + end + ")", {name}); });
    Report::remark(
        title + ": one refresh of " + rounded(seconds) + " s, " +
        db.value("SELECT count(*) FROM pg_inherits WHERE inhparent = $1::regclass", {name}) +
        " partitions.");

    const auto reading = [](const std::string& label, const std::string& table) {
        const std::string read = "SELECT count(*), sum(total) FROM " + table;
        return Contender{label, read, read, table};
    };
    const std::vector<Cost> costs =
        hold(db, {{reading("pg_strata", name), reading("plain table", "plain_" + name)},
                  bench.rounds()});
    Report::table(title + ", a full read", costs);
    bench.report.at_most(title + ": full read over a plain table's",
                         costs[0].seconds / costs[1].seconds, 1.5);
}

// A contender for one of two sizes, whose rows are not to be compared with the other's.
Contender sized(Connection& db, const Rollup& rollup, const std::string& label) {
    Contender contender = rollup.by_model(db, "model");
    contender.name = label;
    contender.table.clear();
    return contender;
}

// The same change to a source, and to one with ten times the users and so ten times the rows.
std::vector<Cost> hold_tenfold(Bench& bench, const Rollup& rollup, int per_day, Contest contest) {
    for (const int copies : {1, 10}) {
        Connection& db = bench.new_database();
        create_events(db, "events", rollup.end - 1, per_day, copies);
        if (!rollup.daily) {
            index_by_user(db, "events");
        }
        contest.contenders.push_back(
            sized(db, rollup, std::to_string((rollup.end - 1) * per_day * copies) + " rows"));
    }
    return hold(*contest.contenders[0].db, contest);
}

} // namespace

void many_intervals(Bench& bench) {
    read_many_intervals(bench, "hour", 3, 20);
    read_many_intervals(bench, "day", 10, 20);
}

void larger_source(Bench& bench) {
    const std::vector<Cost> costs = hold_tenfold(bench, kLifetime, bench.scaled(3000),
                                                 {.rounds = bench.many_rounds(),
                                                  .change = new_events("events", 1, 30, 10),
                                                  .checkpoint = false});
    Report::table("lifetime, scattered, by size of source", costs);
    bench.report.at_most("ten times the source, same change: time",
                         costs[1].seconds / costs[0].seconds, 1.5);
}

void open_day(Bench& bench) {
    Contest contest{.rounds = bench.many_rounds(),
                    .change = new_events("events", 1, 1, 100),
                    .checkpoint = false};
    const std::string refresh =
        "SELECT count(*) FROM strata.refresh('model', day(2) - interval '1 microsecond')";
    for (const int rows : {bench.scaled(10'000), bench.scaled(1'000'000)}) {
        Connection& db = bench.new_database();
        create_events(db, "events", 1, rows);
        db.exec(kNarrow.define("model", ", track => true, allow_partial => true"));
        db.exec(refresh);
        contest.contenders.push_back(
            {.name = std::to_string(rows) + " rows", .timed = refresh, .db = &db});
    }
    const std::vector<Cost> costs = hold(*contest.contenders[0].db, contest);
    for (const Contender& contender : contest.contenders) {
        require_rows(*contender.db, "model", kNarrow.query());
    }
    Report::table("narrow, 100 new rows, by size of the open day", costs);
    bench.report.at_most("a hundred times the open day: time", costs[1].seconds / costs[0].seconds,
                         2);
}

void long_history(Bench& bench) {
    const int per_day = bench.scaled(2000);
    Contest contest{.rounds = bench.many_rounds(),
                    .change = new_events("events", 28, 30, bench.scaled(20)),
                    .checkpoint = false};
    for (const int days : {30, 300}) {
        Connection& db = bench.new_database();
        create_events(db, "events", days, per_day);
        contest.contenders.push_back(
            sized(db, {"user_id", "events", days + 1}, std::to_string(days) + " days"));
    }
    const std::vector<Cost> costs = hold(*contest.contenders[0].db, contest);
    Report::table("wide, late, by length of history", costs);
    bench.report.at_most("ten times the history: time", costs[1].seconds / costs[0].seconds, 1.3);
}

void many_rows(Bench& bench) {
    const std::vector<Cost> costs =
        hold_tenfold(bench, {"user_id", "events", 2}, bench.scaled(40'000),
                     {.rounds = bench.few_rounds(),
                      .change = all_events_from("events", 1),
                      .settle = "VACUUM events",
                      .warm_up = false});
    Report::table("wide, all, by number of rows", costs);
    bench.report.at_most("ten times the rows: time", costs[1].seconds / costs[0].seconds, 12);

    // The query's hash table, the comparison's, three spools, and the sort for an index.
    const double allowed = std::stod(bench.db.value(
        "SELECT pg_size_bytes(current_setting('work_mem')) * (2 * current_setting('hash_mem_multiplier')::float + 3) "
        "+ pg_size_bytes(current_setting('maintenance_work_mem'))"));
    bench.report.at_most("ten times the rows: peak memory, in MB", costs[1].peak_bytes / (1 << 20),
                         allowed / (1 << 20));
}

void cursor_source(Bench& bench) {
    Connection& db = bench.db;
    const auto copying = [&](const std::string& source, int rows) {
        const std::string add = "INSERT INTO " + source + " (amount) SELECT generate_series(1, ";
        db.exec("CREATE TABLE " + source + " (id bigserial, amount int);" + add +
                std::to_string(rows) + "); CREATE INDEX ON " + source + " (id)");
        db.exec("VACUUM ANALYZE " + source);
        db.exec("SELECT strata.create_cursor_model($1, $2, 'id')",
                {source + "_copy", "TABLE " + source});
        const std::string refresh = "SELECT FROM strata.refresh('" + source + "_copy')";
        db.exec(refresh);
        return Contender{std::to_string(rows) + " rows", refresh, add + "1000)"};
    };
    const std::vector<Cost> costs =
        hold(db, {.contenders = {copying("small", bench.scaled(200'000)),
                                 copying("large", bench.scaled(2'000'000))},
                  .rounds = bench.many_rounds(),
                  .checkpoint = false});
    Report::table("cursor model, 1,000 new rows, by source size", costs);
    bench.report.at_most("cursor model, ten times the source: time",
                         costs[1].seconds / costs[0].seconds, 1.5);
}

void idle_tick(Bench& bench) {
    Connection& db = bench.db;
    create_events(db, "events", 30, 10);
    const std::string tick = "CALL strata.run(until => day(31))";
    std::vector<Cost> costs;
    int models = 0;
    for (const int wanted : {bench.scaled(50), bench.scaled(500)}) {
        for (; models < wanted; ++models) {
            db.exec(kNarrow.define("model_" + std::to_string(models), ", lookback => 2"));
        }
        db.exec(tick);
        costs.push_back(hold(db, {.contenders = {{std::to_string(models) + " models", tick}},
                                  .rounds = bench.many_rounds(),
                                  .checkpoint = false})
                            .front());
    }
    Report::table("an idle run()", costs);
    bench.report.at_most("idle run(): ms a model", costs[1].seconds * 1000 / models, 0.1);
}

void bloat_and_readers(Bench& bench) {
    Connection& db = bench.db;
    const Rollup rollup{"user_id", "events", 4};
    create_events(db, "events", 3, bench.scaled(20'000));
    const Contender model = rollup.by_model(db, "model");

    const double model_size = size_of(db, "model");

    // The reader's slowest query, planning and all, bounds its longest wait for a lock.
    Connection reader = db.connect();
    const std::string read = "SELECT n FROM model WHERE day = day(2) AND user_id = 1";
    reader.exec(read);
    double slowest = 0;
    for (int round = 0; round < 20; ++round) {
        db.exec(all_events_from("events", 1)(round));
        db.exec("VACUUM events");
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
