// The cases that set pg_strata beside other ways to do the same.
#include <future>

#include "cases.h"

namespace strata::bench {
namespace {

// The contenders of one rollup over the shared source. Each that watches the source has a database
// of its own, so that its writer pays for it alone; the rest share one. Their tables are built at
// the same time.
class Field {
public:
    // The model is the first contender.
    Field(Bench& bench, Rollup rollup)
        : bench_(bench), rollup_(std::move(rollup)), plain_(bench.new_database(Source::kEvents)) {
        add_model("auto");
    }

    void add_model(const std::string& upkeep) {
        Connection& db = bench_.new_database(Source::kEvents);
        builds_.push_back(std::async(std::launch::async, [&db, upkeep, rollup = rollup_] {
            return rollup.by_model(db, "model", upkeep);
        }));
    }

    void add_select(const std::string& condition, int most_rounds = INT_MAX) {
        Contender select = rollup_.select(condition);
        select.most_rounds = most_rounds;
        add(select, plain_, {});
    }

    void add_delete_and_insert() {
        add({"DELETE + INSERT",
             "DELETE FROM plain WHERE day >= day(28) AND day < day(31); INSERT INTO plain " +
                 rollup_.query(rollup_.last_three_days()),
             "", "plain"},
            plain_,
            {"CREATE TABLE plain AS " + rollup_.query() + " ORDER BY 1;" + rollup_.indexes("plain"),
             "VACUUM ANALYZE plain"});
    }

    void add_materialized_view(bool concurrently, int most_rounds) {
        const std::string view = concurrently ? "concurrent_view" : "plain_view";
        const std::string how = concurrently ? " CONCURRENTLY" : "";
        add({.name = "REFRESH" + how,
             .timed = "REFRESH MATERIALIZED VIEW" + how + " " + view,
             .table = view,
             .most_rounds = most_rounds},
            plain_,
            {"CREATE MATERIALIZED VIEW " + view + " AS " + rollup_.query() +
                 (concurrently ? ";" : " WITH NO DATA;") + rollup_.indexes(view),
             "ANALYZE " + view});
    }

    void add_timescaledb() {
        if (bench_.has_extension("timescaledb")) {
            add({"TimescaleDB", "CALL refresh_continuous_aggregate('continuous', day(28), day(31))",
                 "", "continuous"},
                bench_.new_database(Source::kHypertable),
                {"CREATE MATERIALIZED VIEW continuous WITH (timescaledb.continuous, timescaledb.materialized_only) AS " +
                 rollup_.query("true", "time_bucket('1 day', ts)")});
        }
    }

    // pg_ivm takes only immutable functions and bare aggregates, and indexes the groups by itself.
    void add_pg_ivm(const Rollup& rollup, const std::string& more_indexes = "") {
        if (bench_.has_extension("pg_ivm")) {
            add({"pg_ivm", "", "", "immv"}, bench_.new_database(Source::kEvents),
                {"CREATE EXTENSION pg_ivm",
                 "SELECT pgivm.create_immv('immv', $$" +
                     rollup.query("true", "date_bin('1 day', ts, timestamptz '2025-01-01')") +
                     "$$);" + more_indexes,
                 "VACUUM ANALYZE immv"});
        }
    }

    // Waits until all are built, and returns them in the order in which they were added.
    std::vector<Contender> contenders() {
        std::vector<Contender> built;
        built.reserve(builds_.size());
        for (std::future<Contender>& build : builds_) {
            built.push_back(build.get());
        }
        return built;
    }

    Connection& plain() { return plain_; }

private:
    void add(Contender contender, Connection& db, const std::vector<std::string>& setup) {
        contender.db = &db;
        builds_.push_back(
            std::async(std::launch::async, [contender, setup, own = db.connect()]() mutable {
                own.set_timeout(kTimeoutSeconds);
                for (const std::string& sql : setup) {
                    own.exec(sql);
                }
                return contender;
            }));
    }

    Bench& bench_;
    Rollup rollup_;
    Connection& plain_;
    std::vector<std::future<Contender>> builds_;
};

// A hundredth more events on each of the last three days.
Change late_events(const Bench& bench) {
    return new_events("events", 28, 30, bench.scaled(kEventsPerDay / 100));
}

// The model is the first contender, and the peer may not be installed.
void compare_with_peer(Bench& bench, const std::string& title, const std::vector<Cost>& costs,
                       const std::string& peer, double most = 1) {
    if (const auto found = std::ranges::find(costs, peer, &Cost::name); found != costs.end()) {
        bench.report.at_most(title + ": write and refresh over " + peer + "'s",
                             costs.front().total_seconds() / found->total_seconds(), most);
    }
}

void late_in_large_groups(Bench& bench, const std::string& name, Field& field,
                          const std::string& columns) {
    const std::vector<Cost> costs = hold(field.plain(), {.contenders = field.contenders(),
                                                         .rounds = bench.rounds() + 2,
                                                         .change = late_events(bench),
                                                         .columns = columns});
    Report::table(name + ", late", costs);
    bench.report.at_least(name + ", late: times as fast as the SELECT",
                          costs[1].seconds / costs[0].seconds, 15);
    compare_with_peer(bench, name + ", late", costs, "TimescaleDB");
    compare_with_peer(bench, name + ", late", costs, "pg_ivm");
}

void wide_ends_and_idle(Bench& bench, Contender model) {
    model.table.clear();
    Contender select = kWide.select("ts >= day(1) AND ts < day(2)");
    select.timed += ";" + kWide.select("ts >= day(30) AND ts < day(31)").timed;
    const std::vector<Cost> ends =
        hold(*model.db, {{model, select}, bench.few_rounds(), [](int round) {
                             return new_events("events", 1, 1, 1)(100 + round) + ";" +
                                    new_events("events", 30, 30, 1)(100 + round);
                         }});
    Report::table("wide, ends", ends);
    bench.report.at_most("wide, ends: time over their SELECT's", ends[0].seconds / ends[1].seconds,
                         2.2);

    const std::vector<Cost> idle =
        hold(*model.db, {.contenders = {model, kWide.select(kWide.last_three_days())},
                         .rounds = bench.rounds(),
                         .checkpoint = false});
    Report::table("wide, nothing changed", idle);
    bench.report.at_least("wide, nothing changed: times as fast as the SELECT",
                          idle[1].seconds / idle[0].seconds, 200);
}

} // namespace

void wide(Bench& bench) {
    enum { kAuto, kWhole, kSelect, kDeleteInsert };
    Field field(bench, kWide);
    field.add_model("whole");
    field.add_select(kWide.last_three_days());
    field.add_delete_and_insert();
    field.add_materialized_view(false, 1);
    field.add_timescaledb();
    field.add_pg_ivm(kWide, "CREATE INDEX ON immv (user_id)");
    Contest contest{.contenders = field.contenders(),
                    .rounds = bench.few_rounds(),
                    .change = late_events(bench),
                    .columns = "day, user_id, n, total"};

    const std::vector<Cost> late = hold(field.plain(), contest);
    Report::table("wide, late", late);
    bench.report.at_least("wide, late: times as fast as DELETE + INSERT",
                          late[kDeleteInsert].seconds / late[kAuto].seconds, 15);
    bench.report.at_least("wide, late: times less WAL",
                          late[kDeleteInsert].wal_bytes / late[kAuto].wal_bytes, 4);
    compare_with_peer(bench, "wide, late", late, "TimescaleDB");
    compare_with_peer(bench, "wide, late", late, "pg_ivm");

    // This change is slow to make, so only the databases that the targets need take part. The
    // source is vacuumed after it, so that no refresh pays for skipping dead rows.
    std::erase_if(contest.contenders, [](const Contender& contender) {
        return contender.name == "REFRESH" || contender.name == "pg_ivm";
    });
    contest.change = all_events_from("events", 28);
    contest.settle = "VACUUM events";
    contest.warm_up = false;
    const std::vector<Cost> all = hold(field.plain(), contest);
    Report::table("wide, all", all);
    bench.report.at_most("wide, all: time over that of 'whole'",
                         all[kAuto].seconds / all[kWhole].seconds, 1);
    bench.report.at_least("wide, all: times as fast as DELETE + INSERT",
                          all[kDeleteInsert].seconds / all[kAuto].seconds, 2.5);
    bench.report.at_least("wide, all: times less WAL",
                          all[kDeleteInsert].wal_bytes / all[kAuto].wal_bytes, 6);
    compare_with_peer(bench, "wide, all", all, "TimescaleDB");

    wide_ends_and_idle(bench, contest.contenders[kAuto]);
}

void narrow(Bench& bench) {
    Field field(bench, kNarrow);
    field.add_select(kNarrow.last_three_days());
    field.add_delete_and_insert();
    field.add_materialized_view(false, 1);
    field.add_timescaledb();
    field.add_pg_ivm(kNarrow);
    late_in_large_groups(bench, "narrow", field, "day, kind, n, total");
}

void averages(Bench& bench) {
    Field field(bench, {.key = "kind",
                        .more_aggregates = ", round(avg(amount), 2) AS mean, max(amount) AS most"});
    field.add_select(kNarrow.last_three_days());
    field.add_delete_and_insert();
    field.add_timescaledb();
    field.add_pg_ivm(
        {.key = "kind", .more_aggregates = ", avg(amount) AS mean, max(amount) AS most"});
    late_in_large_groups(bench, "averages", field, "day, kind, n, total, round(mean, 2), most");
}

void lifetime(Bench& bench) {
    Field field(bench, kLifetime);
    field.add_materialized_view(false, 3);
    field.add_materialized_view(true, 1);
    field.add_pg_ivm(kLifetime);
    const std::vector<Cost> costs = hold(field.plain(), {.contenders = field.contenders(),
                                                         .rounds = bench.rounds() + 2,
                                                         .change = new_events("events", 1, 30, 10),
                                                         .columns = "user_id, n, total"});
    Report::table("lifetime, scattered", costs);
    const double ratio = costs[1].seconds / costs[0].seconds;
    bench.report.at_least("lifetime, scattered: times as fast as REFRESH, the target for keys",
                          ratio, 40);
    bench.report.at_least("lifetime, scattered: times as fast as REFRESH, the target for deltas",
                          ratio, 100);
    compare_with_peer(bench, "lifetime, scattered", costs, "pg_ivm");
}

// TimescaleDB is no contender, since a continuous aggregate does not follow a joined table.
void star(Bench& bench) {
    const Rollup rollup{"country", "events JOIN users ON id = user_id"};
    Field field(bench, rollup);
    field.add_select("true", 1);
    field.add_pg_ivm(rollup);
    Contest contest{.contenders = field.contenders(),
                    .rounds = bench.rounds(),
                    .columns = "day, country, n, total"};

    const auto compare = [&](const std::string& title, double target, const std::string& head,
                             const std::string& tail) {
        contest.change = [&](int round) { return head + std::to_string(round) + tail; };
        const std::vector<Cost> costs = hold(field.plain(), contest);
        Report::table(title, costs);
        bench.report.at_least(title + ": times as fast as the whole query",
                              costs[1].seconds / costs[0].seconds, target);
        compare_with_peer(bench, title, costs, "pg_ivm", 2);
    };
    compare("star, logins", 500, "UPDATE users SET last_login = now() WHERE id % 100 = ", "");
    compare("star, signup", 200, "INSERT INTO users VALUES (100000 + ", ", 1)");
    compare("star, moved", 5, "UPDATE users SET country = 49 WHERE id = ", "");
    require_rows(*contest.contenders[0].db, "model", rollup.query());
}

void first_build(Bench& bench) {
    Connection& db = bench.db;
    const Rollup rollup{"user_id", "events", 7};
    create_events(db, "events", 6, bench.scaled(kEventsPerDay));
    const std::vector<Cost> costs = hold(
        db,
        {.contenders = {{"pg_strata", rollup.define("model") + rollup.refresh("model"),
                         "DROP TABLE IF EXISTS model", "model"},
                        {"CREATE TABLE AS",
                         "CREATE TABLE plain AS " + rollup.query() + ";" + rollup.indexes("plain"),
                         "DROP TABLE IF EXISTS plain", "plain"}},
         .rounds = bench.few_rounds(),
         .warm_up = false});
    Report::table("wide, first build of six days with indexes", costs);
    bench.report.at_most("wide, first build: time over CREATE TABLE AS",
                         costs[0].seconds / costs[1].seconds, 1);
}

} // namespace strata::bench
