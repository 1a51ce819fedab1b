// Models of random queries, under random writes, always equal their queries.
//
// A trial makes a database with tiny tables and many models, and plays some rounds. A round changes
// few rows, since a key that is missed would not show if every key were recomputed anyway.
//
//     STRATA_GENERATOR_QUERIES   how many queries to try
//     STRATA_GENERATOR_SECONDS   when to begin no further trial, however few have been tried
//     STRATA_GENERATOR_SEED      the first trial's seed; each further trial has the next
#include <climits>
#include <cstdlib>
#include <iostream>
#include <map>
#include <thread>

#include "support/harness.h"
#include "support/query_generator.h"

using namespace strata::test;

namespace {

constexpr int kQueriesInTrial = 40;
constexpr int kRoundsInTrial = 8;

constexpr const char* kSessionSettings = R"(
    SET client_min_messages = warning; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET plan_cache_mode = force_generic_plan)";

// Some of the tables' times lie outside the models' days.
constexpr const char* kFirstDay = "timestamptz '2024-12-29'";
constexpr const char* kEndOfDays = "timestamptz '2025-01-03'";

int generator_setting(const char* name, int otherwise) {
    const char* value = std::getenv(name);
    return value == nullptr ? otherwise : std::stoi(value);
}

using Tally = std::map<std::string, long long>;

// Changes rows. Two writers that have different ids never wait for each other.
class RandomWriter {
public:
    RandomWriter(Connection connection, Dice& dice, Rows& journal)
        : connection_(std::move(connection)), dice_(dice), journal_(journal) {}

    Connection& connection() { return connection_; }
    void keep_to(const std::string& ids) { ids_ = ids; }

    void exec(const std::string& sql) {
        journal_.push_back(sql + "; -- " + std::to_string(connection_.pid()));
        connection_.exec(sql);
    }

    void fill(const std::string& table) {
        for (int n = 0; n < 8; ++n) {
            insert(table);
        }
    }

    // In a transaction block. An empty name stands for any tables.
    void write(const std::string& table) {
        for (int n = 1 + dice_.below(3); n > 0; --n) {
            const bool has_savepoint = dice_.percent(20);
            if (has_savepoint) {
                exec("SAVEPOINT s");
            }
            if (table.empty() && dice_.percent(20)) {
                change_partners();
            } else {
                change(table.empty() ? any_table() : table);
            }
            if (has_savepoint) {
                exec(dice_.word({"RELEASE s", "ROLLBACK TO s"}));
            }
        }
    }

    std::string any_table() { return "t" + std::to_string(dice_.below(kGeneratorTables)); }

private:
    std::string one_id(const std::string& table, const std::string& test) {
        return "(SELECT id FROM generate_series(1, " + std::to_string(kGeneratorIds) +
               ") id WHERE " + ids_ + " AND id " + test + " (SELECT id FROM " + table +
               " WHERE id IS NOT NULL) ORDER BY hashint4(id + " +
               std::to_string(dice_.below(1000)) + ") LIMIT 1)";
    }

    std::string assignment() {
        const std::string column = dice_.percent(30) ? "a" : dice_.pick(generator_columns());
        return column + " = " + random_literal(dice_, column);
    }

    void insert(const std::string& table) {
        Rows values;
        for (const std::string& column : generator_columns()) {
            values.push_back(random_literal(dice_, column));
        }
        exec("INSERT INTO " + table + " SELECT id, " + joined(values, ", ") + " FROM " +
             one_id(table, "NOT IN") + " free");
    }

    void change(const std::string& table) {
        const std::string row = " WHERE id = " + one_id(table, "IN");
        const int kind = dice_.below(20);
        if (kind < 6) {
            insert(table);
        } else if (kind < 10) {
            exec("DELETE FROM " + table + row);
        } else if (kind < 11) {
            exec("UPDATE " + table + " SET n = round(n, (scale(n) + 1) % 4)" + row);
        } else if (kind < 13) {
            exec("UPDATE " + table + " SET id = coalesce(" + one_id(table, "NOT IN") + ", id)" +
                 row);
        } else if (kind < 14) {
            exec("UPDATE " + table + " SET " + assignment() + " WHERE b = 1 AND " + ids_);
        } else {
            exec("UPDATE " + table + " SET " + assignment() + row);
        }
    }

    // Rows that are likely to be joined to each other go or move together.
    void change_partners() {
        const std::string value = std::to_string(1 + dice_.below(8));
        for (int n = 0; n < kGeneratorTables; ++n) {
            const std::string table = "t" + std::to_string(n);
            const std::string rows =
                " WHERE " + dice_.word({"id", "a"}) + " = " + value + " AND " + ids_;
            exec(dice_.percent(50) ? "DELETE FROM " + table + rows
                                   : "UPDATE " + table + " SET " + assignment() + rows);
        }
    }

    Connection connection_;
    Dice& dice_;
    Rows& journal_;
    std::string ids_ = "true";
};

struct GeneratedModel {
    std::string name;
    GeneratedQuery generated;
    bool has_live_view = false;
    bool is_wrong = false; // and so has been reported
};

class Trial {
public:
    // If `is_rough`, refreshes are also cancelled and killed.
    Trial(Database& db, unsigned seed, bool is_rough)
        : db_(db), dice_(seed), is_rough_(is_rough), writer_(db.connect(), dice_, journal_),
          straddler_(db.connect(), dice_, journal_),
          zone_(dice_.word({"UTC", "UTC", "America/New_York", "Asia/Kolkata"})) {
        set_up_sessions();
        db_.exec(kGeneratorSchema);
        db_.exec("CREATE TABLE alarm ()");
        for (int n = 0; n < kGeneratorTables; ++n) {
            writer_.fill("t" + std::to_string(n));
        }
        db_.exec("ANALYZE t0, t1, t2, t3");
    }

    void play(int queries, Tally& tally) {
        while (std::ssize(models_) < queries) {
            add_model();
        }
        const std::string filled_at = db_.value("SELECT clock_timestamp()");
        for (int round = 0; round < kRoundsInTrial; ++round) {
            CAPTURE(round);
            journal_.clear();
            play_round();
        }
        check_log();
        count(filled_at, tally);
    }

private:
    void set_up_sessions() {
        for (Connection* session :
             {static_cast<Connection*>(&db_), &writer_.connection(), &straddler_.connection()}) {
            session->exec(kSessionSettings);
            session->exec("SET timezone = " + quote_literal(zone_));
        }
    }

    // Defining and comparing.

    // The rows as one text, in which numbers have their scale unless the query leaves that open.
    static std::string text_of(const GeneratedModel& model, const std::string& from) {
        const Values& columns = model.generated.query.columns;
        Rows shown;
        for (const Value& column : columns) {
            shown.push_back(column.is_loose ? "trim_scale(" + column.sql + ")" : column.sql);
        }
        const std::string& time = columns.front().sql;
        return "SELECT ROW(" + joined(shown, ", ") + ")::text FROM (" + from + ") q" +
               (model.generated.is_by_day
                    ? " WHERE " + time + " >= " + kFirstDay + " AND " + time + " < " + kEndOfDays
                    : "") +
               " ORDER BY 1";
    }

    static bool has_parameters(const GeneratedModel& model) {
        return model.generated.query.sql.find("$1") != std::string::npos;
    }

    void prepare_query(const GeneratedModel& model) {
        db_.exec("PREPARE " + model.name +
                 (has_parameters(model) ? "(timestamptz, timestamptz)" : "") + " AS " +
                 text_of(model, model.generated.query.sql));
    }

    Rows rows_of_query(const GeneratedModel& model) {
        return db_.column(
            "EXECUTE " + model.name +
            (has_parameters(model) ? std::string("(") + kFirstDay + ", " + kEndOfDays + ")" : ""));
    }

    void add_model() {
        GeneratedModel model{"m" + std::to_string(++names_), generate_query(dice_, upstream_)};
        const Relation& query = model.generated.query;
        INFO(model.generated.views << query.sql);
        if (!model.generated.views.empty()) {
            db_.exec(model.generated.views);
        }
        std::size_t rows = 0;
        try {
            prepare_query(model);
            rows = rows_of_query(model).size();
        } catch (const SqlError& error) {
            // PostgreSQL cannot plan a FULL JOIN whose condition turns out to be no equality.
            REQUIRE_THAT(error.report.message, contains("FULL JOIN is only supported"));
            return;
        }
        if (rows > 300 || (rows == 0 && dice_.percent(80))) {
            return;
        }

        if (model.generated.is_by_day) {
            db_.exec(std::string("SELECT strata.create_model($1, $2, $3, '1 day', ") + kFirstDay +
                         ", stop => " + kEndOfDays + ", partition_width => $4, track => true)",
                     {model.name, query.sql, query.columns.front().sql,
                      dice_.percent(85) ? "700 days" : "2 days"});
        } else {
            db_.exec("SELECT strata.alter_model(strata.create_full_model($1, $2), track => true)",
                     {model.name, query.sql});
        }
        db_.exec("SELECT strata.set_upkeep($1, 'finest')", {model.name});
        if (dice_.percent(5)) {
            db_.exec("SELECT strata.add_audit($1, 'alarm', 'SELECT 1 FROM alarm')", {model.name});
        }
        model.has_live_view = model.generated.is_by_day;
        if (model.has_live_view) {
            db_.exec("SELECT strata.create_live_view($1, $2)", {model.name, model.name + "_live"});
        }
        refresh(db_, model);

        // Once a number is stored, it has one spelling. A time-range model would pass its start on.
        if (rows < 20 && !model.generated.is_by_day) {
            Relation& stored = upstream_.emplace_back(Relation{model.name, query.columns});
            for (Value& column : stored.columns) {
                column.is_loose = false;
            }
        }
        models_.push_back(std::move(model));
    }

    void compare(GeneratedModel& model, const std::string& relation, const Rows& expected) {
        const Rows found = db_.column(text_of(model, "TABLE " + relation));
        if (found == expected || model.is_wrong) {
            return;
        }
        model.is_wrong = true;
        Rows missing;
        Rows extra;
        std::ranges::set_difference(expected, found, std::back_inserter(missing));
        std::ranges::set_difference(found, expected, std::back_inserter(extra));
        const Rows builds = db_.rows("SELECT scope, method, period, caused_by FROM strata.builds "
                                     "WHERE model = $1::regclass ORDER BY started_at DESC LIMIT 3",
                                     {model.name});
        CAPTURE(missing, extra, builds);
        FAIL_CHECK(relation << " differs from its query\n"
                            << model.generated.views << model.generated.query.sql << "\nafter\n"
                            << joined(journal_, "\n"));
    }

    void check_live_views() {
        for (GeneratedModel& model : models_) {
            if (model.has_live_view) {
                compare(model, model.name + "_live", rows_of_query(model));
            }
        }
    }

    void refresh_and_check() {
        for (GeneratedModel& model : models_) {
            refresh(db_, model);
            const Rows expected = rows_of_query(model);
            compare(model, model.name, expected);
            if (model.has_live_view && dice_.percent(25)) {
                compare(model, model.name + "_live", expected);
            }
        }
    }

    // No generated query raises an error, so none of its restricted forms should.
    void check_log() {
        for (const GeneratedModel& model : models_) {
            const Rows errors = db_.column("SELECT DISTINCT message FROM strata.describe_log($1) "
                                           "WHERE message LIKE 'could not build by%'",
                                           {model.name});
            INFO(model.generated.views << model.generated.query.sql);
            CHECK(errors == Rows{});
        }
    }

    // The first build of each model does not count.
    void count(const std::string& since, Tally& tally) {
        tally["queries"] += std::ssize(models_);
        if (is_rough_) {
            tally["kills"] += races_ / 2;
            tally["cancels"] += races_ - races_ / 2;
        }
        const Result counts = db_.exec(R"(
            WITH later AS MATERIALIZED (SELECT * FROM strata.builds WHERE started_at > $1)
            SELECT 'builds of scope ' || scope, count(*) FROM later GROUP BY scope UNION ALL
            SELECT 'queries with a build of scope ' || scope, count(DISTINCT model) FROM later
            GROUP BY scope UNION ALL
            SELECT 'queries with a build by key or delta', count(DISTINCT model) FROM later
            WHERE scope <> 'whole')",
                                       {since});
        for (const std::vector<std::string>& row : counts.cells) {
            tally[row[0]] += std::stoll(row[1]);
        }
    }

    // Refreshing.

    static std::string refresh_call(const GeneratedModel& model) {
        return "SELECT FROM strata.refresh('" + model.name + "', upstream => false)";
    }

    // Random deletions often look like a purge that nobody declared.
    static bool is_purge_guard(const Report& error) {
        return error.sqlstate == "55000" && error.hint.find("discard") != std::string::npos;
    }

    static void refresh(Connection& session, const GeneratedModel& model) {
        INFO(model.generated.views << model.generated.query.sql);
        try {
            session.exec(refresh_call(model));
        } catch (const SqlError& error) {
            INFO(error.report.text());
            REQUIRE(is_purge_guard(error.report));
            session.exec("SELECT strata.restate($1, discard => true)", {model.name});
            session.exec(refresh_call(model));
        }
    }

    // Ends a refresh that was sent, and that may well fail.
    static void finish(Connection& session) {
        try {
            session.wait();
        } catch (const SqlError& error) {
            INFO(error.report.text());
            const std::string& state = error.report.sqlstate;
            REQUIRE((is_purge_guard(error.report) || state == "23514" || state == "57014"));
        }
    }

    // The writer's own changes are not committed yet, and it may take the refreshes back.
    void refresh_in_transaction() {
        Connection& session = writer_.connection();
        journal_.push_back("-- refreshes by the writer");
        for (const GeneratedModel& model : models_) {
            if (dice_.percent(40)) {
                const bool is_kept = dice_.percent(75);
                try {
                    session.exec("SAVEPOINT r; " + refresh_call(model) +
                                 (is_kept ? "; RELEASE r" : "; ROLLBACK TO r"));
                } catch (const SqlError& error) {
                    INFO(error.report.text() << model.generated.query.sql);
                    REQUIRE(is_purge_guard(error.report));
                    session.exec("ROLLBACK TO r");
                }
            }
        }
    }

    void commit_some(const std::string& table) {
        writer_.exec("BEGIN");
        writer_.write(table);
        writer_.exec("COMMIT");
    }

    // Transactions commit at whatever point the run has reached. Audits fail meanwhile.
    void race_with_run(const std::string& table) {
        db_.exec("INSERT INTO alarm DEFAULT VALUES");
        journal_.push_back("-- run begins");
        db_.send("CALL strata.run()");
        for (int n = 0; n < 3; ++n) {
            std::this_thread::sleep_for(std::chrono::milliseconds(dice_.below(25)));
            commit_some(table);
        }
        ++races_;
        if (is_rough_ && races_ % 2 == 0) {
            kill();
        } else {
            if (is_rough_) {
                db_.cancel();
            }
            finish(db_);
        }
        db_.exec("DELETE FROM alarm");
    }

    void kill() {
        journal_.push_back("-- kill -9");
        db_.cluster().kill_backend(db_.pid());
        db_.reconnect();
        writer_.connection().reconnect();
        straddler_.connection().reconnect();
        set_up_sessions();
        for (const GeneratedModel& model : models_) {
            prepare_query(model);
        }
    }

    // Rounds.

    void write_and_refresh(const std::string& table) {
        const int kind = dice_.below(is_rough_ ? 24 : 10);
        if (kind < 6) {
            commit_some(table);
        } else if (kind < 9) {
            writer_.exec("BEGIN");
            writer_.write(table);
            refresh_in_transaction();
            if (dice_.percent(60)) {
                writer_.write(table);
            }
            writer_.exec(dice_.percent(80) ? "COMMIT" : "ROLLBACK");
        } else {
            commit_some(table);
            race_with_run(table);
        }
        if (dice_.percent(40)) {
            check_live_views();
        }
        refresh_and_check();
    }

    // A transaction writes before a refresh, and commits after it.
    void straddle(const std::string& table) {
        const bool is_prepared = is_rough_ || dice_.percent(50);
        const std::string name = quote_literal(db_.name());
        straddler_.keep_to("id % 2 = 0");
        writer_.keep_to("id % 2 = 1");
        straddler_.exec("BEGIN");
        straddler_.write(table);
        if (is_prepared) {
            straddler_.exec("PREPARE TRANSACTION " + name);
        }
        write_and_refresh(table);
        if (!is_prepared && dice_.percent(50)) {
            straddler_.write(table);
        }
        straddler_.exec(dice_.word({"COMMIT", "COMMIT", "COMMIT", "ROLLBACK"}) +
                        (is_prepared ? " PREPARED " + name : ""));
        writer_.keep_to("true");
        refresh_and_check();
    }

    void truncate() {
        const std::string table = writer_.any_table();
        writer_.exec("BEGIN");
        writer_.write("");
        writer_.exec("TRUNCATE " + (table == "t2" ? dice_.word({"t2", "t2_low"}) : table));
        writer_.fill(table);
        writer_.exec("COMMIT");
        refresh_and_check();
    }

    void play_round() {
        const std::string table = dice_.percent(50) ? writer_.any_table() : "";
        const int kind = dice_.below(100);
        if (kind < 4) {
            truncate();
        } else if (kind < 24) {
            straddle(table);
        } else {
            write_and_refresh(table);
        }
    }

    Database& db_;
    Dice dice_;
    bool is_rough_;
    Rows journal_; // of the present round
    RandomWriter writer_;
    RandomWriter straddler_;
    std::string zone_;
    int names_ = 0;
    int races_ = 0; // in a rough trial, they end by a cancel and by a kill in turn
    std::vector<GeneratedModel> models_;
    std::vector<Relation> upstream_;
};

// Plays trials until the environment's limits are reached, and prints the counts.
Tally play_trials(int usual_queries, const std::function<void(unsigned, Tally&)>& play) {
    const int queries = generator_setting("STRATA_GENERATOR_QUERIES", usual_queries);
    const auto end = std::chrono::steady_clock::now() +
                     std::chrono::seconds(generator_setting("STRATA_GENERATOR_SECONDS", INT_MAX));
    Tally tally;
    for (unsigned seed = generator_setting("STRATA_GENERATOR_SEED", 1);
         tally["queries"] < queries && std::chrono::steady_clock::now() < end; ++seed) {
        CAPTURE(seed);
        play(seed, tally);
    }
    for (const auto& [what, count] : tally) {
        std::cout << "  " << what << ": " << count << "\n";
    }
    return tally;
}

} // namespace

TEST_CASE("random queries stay equal to their models under random writes", "[keys]") {
    Tally total = play_trials(4 * kQueriesInTrial, [](unsigned seed, Tally& tally) {
        Database db;
        Trial(db, seed, false).play(kQueriesInTrial, tally);
    });

    // Whole builds alone would be right too.
    CHECK(total["queries with a build by key or delta"] > total["queries"] / 3);
}

TEST_CASE("random queries stay equal to their models through cancels and crashes", "[keys]") {
    Cluster cluster({.settings = {"max_prepared_transactions = 2"}});
    Tally total = play_trials(kQueriesInTrial / 2, [&](unsigned seed, Tally& tally) {
        Database db(cluster, "trial" + std::to_string(seed));
        Trial(db, seed, true).play(kQueriesInTrial / 2, tally);
    });
    CHECK(total["queries with a build by key or delta"] > 0);
    CHECK(total["cancels"] > 0);
    CHECK(total["kills"] > 0);
}
