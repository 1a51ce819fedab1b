// The cases that measure what tracking costs those who write to a source.
#include "cases.h"

namespace strata::bench {
namespace {

// An empty source. Commits do not wait for the disk, which would hide what tracking costs.
Connection& new_source(Bench& bench) {
    Connection& db = bench.new_database();
    db.exec("ALTER DATABASE " + db.value("SELECT current_database()") +
            " SET synchronous_commit = off; SET synchronous_commit = off");
    create_events(db, "events", 0, 1);
    return db;
}

// Each is parsed, planned and committed, but does not wait for the client.
std::string single_inserts(int count, const std::string& time) {
    std::string statements;
    for (int i = 0; i < count; ++i) {
        statements += "BEGIN; INSERT INTO events VALUES (" + time + ", " + std::to_string(i) +
                      ", 1, 1); COMMIT;";
    }
    return statements;
}

// A tracked model with a grain of one second, built for the first day.
std::string model_of_seconds() {
    return "SELECT strata.create_model('model', $$" +
           kNarrow.query("ts >= $1 AND ts < $2", "date_trunc('second', ts)") +
           "$$, 'day', '1 second', day(1), track => true); COMMIT; SELECT count(*) FROM strata.refresh('model', day(2))";
}

} // namespace

void tracked_writes(Bench& bench) {
    Connection& untracked = new_source(bench);
    Connection& tracked = new_source(bench);
    for (Connection* db : {&untracked, &tracked}) {
        index_by_user(*db, "events");
        create_events(*db, "batch", 5, bench.scaled(20'000));
    }
    const Rollup rollup{"user_id", "events", 6};
    rollup.by_model(tracked, "model");

    // Each round starts from a small source and a current model.
    const std::string reset = "TRUNCATE events;" + new_events("events", 1, 5, 100)(0) + "; COMMIT;";
    const auto compare = [&](const std::string& title, double target, int rounds,
                             const std::string& write) {
        const std::vector<Cost> costs =
            hold(untracked,
                 {.contenders = {{"untracked", write, reset},
                                 {"tracked", write, reset + rollup.refresh("model"), "", &tracked}},
                  .rounds = rounds,
                  .checkpoint = false});
        Report::table(title, costs);
        bench.report.at_least(title + ": % of untracked throughput",
                              100 * costs[0].seconds / costs[1].seconds, target);
    };
    const int count = bench.scaled(2000);
    compare("single late inserts", 85, bench.many_rounds(),
            single_inserts(count, "'2025-01-03 12:00'"));
    compare("single on-time inserts", 85, bench.many_rounds(),
            single_inserts(count, "'2025-01-06 12:00'"));
    compare("bulk load", 90, bench.rounds() * 2 + 1, "INSERT INTO events TABLE batch");
}

void rollbacks(Bench& bench) {
    const std::string count = std::to_string(bench.scaled(40'000));
    const std::string loop = "DO $$ BEGIN FOR i IN 1.." + count + R"( LOOP
        BEGIN
            INSERT INTO events VALUES (day(1) + i * interval '2 seconds', 1, 1, 1);
            IF i % 10 = 0 THEN RAISE EXCEPTION 'rolled back'; END IF;
        EXCEPTION WHEN raise_exception THEN NULL;
        END;
    END LOOP; END $$)";
    const std::vector<Cost> costs =
        hold(new_source(bench),
             {.contenders = {{"untracked", loop, "TRUNCATE events"},
                             {"tracked", loop,
                              "DROP TABLE IF EXISTS model; TRUNCATE events;" + model_of_seconds(),
                              "", &new_source(bench)}},
              .rounds = bench.few_rounds(),
              .checkpoint = false,
              .warm_up = false});
    Report::table(count + " inserts, one in ten rolled back", costs);
    bench.report.at_most("inserts with rollbacks: time over untracked",
                         costs[1].seconds / costs[0].seconds, 4);
}

// A snapshot keeps the dead rows of its own database only.
void old_snapshot(Bench& bench) {
    Contest contest{.rounds = bench.rounds(), .checkpoint = false};
    for (const char* name : {"no snapshot", "an old snapshot"}) {
        Connection& db = new_source(bench);
        db.exec("CREATE SEQUENCE step;" + model_of_seconds());
        contest.contenders.push_back(
            {name,
             single_inserts(bench.scaled(500), "day(1) + nextval('step') * interval '2 seconds'"),
             "", "", &db});
    }
    Connection reader = contest.contenders[1].db->connect();
    reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");

    const std::vector<Cost> early = hold(*contest.contenders[0].db, contest);
    const std::vector<Cost> later = hold(*contest.contenders[0].db, contest);
    Report::table("commits to ever new intervals, second half", later);
    bench.report.at_most("commits beside an old snapshot: second half over first",
                         later[1].seconds / early[1].seconds, 1.5);
}

void two_phase(Bench& bench) {
    Connection& db = new_source(bench);
    // Captured rows are kept for each commit by design, so this model captures none.
    kNarrow.by_model(db, "model", "whole");
    const int commits = bench.scaled(2000);
    for (int i = 0; i < commits; ++i) {
        db.exec("BEGIN; INSERT INTO events VALUES (day(1), 1, 1, 1); PREPARE TRANSACTION 'write'");
        db.exec("COMMIT PREPARED 'write'");
    }
    const long long rows = db.number("SELECT count(*) FROM strata.catalog_changes");
    bench.report.at_most("two-phase commits to one day: rows of the log for each",
                         static_cast<double>(rows) / commits, 0.25);
}

void many_models(Bench& bench) {
    const Rollup rollup{"kind", "events", 6};
    Contest contest{.rounds = bench.rounds(), .checkpoint = false};
    for (const int models : {1, 100}) {
        Connection& db = new_source(bench);
        create_events(db, "batch", 5, bench.scaled(20'000));
        for (int i = 0; i < models; ++i) {
            rollup.by_model(db, "model_" + std::to_string(i));
        }
        contest.contenders.push_back({models == 1 ? "one model" : "100 models",
                                      "INSERT INTO events TABLE batch", "", "", &db});
    }
    const std::vector<Cost> costs = hold(*contest.contenders[0].db, contest);
    Report::table("bulk load, by models on the source", costs);
    bench.report.at_most("bulk load: 100 models over one", costs[1].seconds / costs[0].seconds, 2);
}

} // namespace strata::bench
