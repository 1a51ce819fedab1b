// The cases that grow one thing and watch the cost.
#include "workload.h"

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
    db.exec("SELECT strata.create_model($1, $2, 'ts', $3, '2015-01-01')",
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
    const std::vector<Cost> costs = hold(
        db, {{reading("pg_strata", name), reading("plain table", "plain_" + name)}, bench.rounds});
    Report::table(title + ", a full read", costs);
    bench.report.at_most(title + ": full read over a plain table's",
                         costs[0].seconds / costs[1].seconds, 1.5);
}

// A contender for one of two sizes, whose rows are not to be compared with the other's.
Contender sized(Connection& db, const Rollup& rollup, const std::string& label) {
    Contender contender = rollup.by_model(db, rollup.source + "_model");
    contender.name = label;
    contender.table.clear();
    return contender;
}

} // namespace

void many_intervals(Bench& bench) {
    read_many_intervals(bench, "hour", 3, 20);
    read_many_intervals(bench, "day", 10, 20);
}

void long_history(Bench& bench) {
    Connection& db = bench.db;
    const int per_day = bench.scaled(kEventsPerDay * 3 / 10);
    create_events(db, "short", 30, per_day);
    create_events(db, "long", 300, per_day);
    const std::vector<Cost> costs = hold(db, {{sized(db, {"user_id", "short", 31}, "30 days"),
                                               sized(db, {"user_id", "long", 301}, "300 days")},
                                              bench.rounds,
                                              [&](int round) {
                                                  add_late_events(db, "short", 31, per_day, round);
                                                  add_late_events(db, "long", 301, per_day, round);
                                              }});
    Report::table("wide, late, by length of history", costs);
    bench.report.at_most("ten times the history: time", costs[1].seconds / costs[0].seconds, 1.3);
}

void many_rows(Bench& bench) {
    Connection& db = bench.db;
    create_events(db, "few", 3, bench.scaled(kEventsPerDay));
    create_events(db, "many", 3, bench.scaled(kEventsPerDay), 10);
    const std::vector<Cost> costs =
        hold(db, {{sized(db, {"user_id", "few", 4}, "the usual rows"),
                   sized(db, {"user_id", "many", 4}, "ten times the rows")},
                  bench.rounds,
                  [&](int) {
                      change_all_events(db, "few", 4);
                      change_all_events(db, "many", 4);
                  }});
    Report::table("wide, all, by number of rows", costs);
    bench.report.at_most("ten times the rows: time", costs[1].seconds / costs[0].seconds, 12);

    // The query's hash table, the comparison's, three spools, and the sort for an index.
    const double allowed = std::stod(db.value(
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
        hold(db, {.contenders = {copying("small", bench.scaled(1'000'000)),
                                 copying("large", bench.scaled(10'000'000))},
                  .rounds = bench.rounds,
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
    for (const int wanted : {100, 1000}) {
        for (; models < wanted; ++models) {
            db.exec(kNarrow.define("model_" + std::to_string(models), ", lookback => 2"));
        }
        db.exec(tick);
        costs.push_back(hold(db, {.contenders = {{std::to_string(models) + " models", tick, tick}},
                                  .rounds = bench.rounds,
                                  .checkpoint = false})
                            .front());
    }
    Report::table("an idle run()", costs);
    bench.report.at_most("idle run(): ms a model", costs[1].seconds * 1000 / models, 0.1);
}

void tracked_writes(Bench& bench) {
    Connection& db = bench.db;
    for (const char* table : {"untracked", "tracked"}) {
        create_events(db, table, 0, 1);
    }
    db.exec(Rollup{"kind", "tracked"}.define("model", ", track => true"));
    const auto compare = [&](const std::string& title, double target, const auto& write) {
        const auto writing = [&](const std::string& table) {
            return Contender{table, write(table), "TRUNCATE " + table};
        };
        const std::vector<Cost> costs =
            hold(db, {{writing("untracked"), writing("tracked")}, bench.rounds});
        Report::table(title, costs);
        bench.report.at_least(title + ": % of untracked throughput",
                              100 * costs[0].seconds / costs[1].seconds, target);
    };

    // Each is parsed, planned and committed, but waits for neither a client nor a disk, which would
    // hide what tracking costs.
    db.exec("ALTER DATABASE " + db.value("SELECT current_database()") +
            " SET synchronous_commit = off");
    compare("single-row inserts", 85, [&](const std::string& table) {
        std::string statements;
        for (int i = 0; i < bench.scaled(20'000); ++i) {
            statements += "BEGIN; INSERT INTO " + table + " VALUES (now(), 1, 1, 1); COMMIT;";
        }
        return statements;
    });

    create_events(db, "batch", 5, bench.scaled(kEventsPerDay));
    compare("bulk load", 80,
            [](const std::string& table) { return "INSERT INTO " + table + " TABLE batch"; });
}

} // namespace strata::bench
