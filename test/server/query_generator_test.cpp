// Models of random queries, under random writes, always equal their queries.
//
// A trial makes a database with tiny tables and many models, and plays some rounds. A round changes
// few rows, since a key that is missed would not show if every key were recomputed anyway. Nor
// would a fault that makes a build fall back, so the scope of a full model's builds is checked too.
#include <thread>

#include "support/harness.h"
#include "support/query_kinds.h"
#include "support/random_writer.h"
#include "support/trials.h"

using namespace strata::test;

namespace {

constexpr int kQueriesInTrial = 40;

constexpr const char* kSessionSettings = R"(
    SET client_min_messages = warning; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET plan_cache_mode = force_generic_plan)";

// Some of the tables' times lie outside the models' days.
constexpr const char* kFirstDay = "2024-12-29";
constexpr const char* kLastDay = "2025-01-02";
constexpr const char* kEndOfDays = "2025-01-03";

int rounds_in_trial() {
    return generator_setting("STRATA_GENERATOR_ROUNDS", 10);
}

struct GeneratedModel {
    std::string name;
    GeneratedQuery generated;
    bool reads_model = false;
    bool reads_days = false;         // of a time-range model, directly or through others
    std::optional<Rows> live_rows{}; // as they were just before a refresh
    bool is_read = false;            // by another model
    bool is_wrong = false;           // and so has been reported

    // The coarsest scope that its builds may have: now, and once its partial aggregates are lost.
    Scope promise = Scope::whole;
    Scope lesser_promise = Scope::whole;
    bool may_be_whole = false; // until it has been refreshed
};

class Trial {
public:
    // If `is_rough`, refreshes are also cancelled and killed.
    Trial(Database& db, unsigned seed, bool is_rough)
        : db_(db), dice_(seed), is_rough_(is_rough), writer_(db.connect(), dice_, journal_),
          straddler_(db.connect(), dice_, journal_),
          zone_(dice_.word({"UTC", "UTC", "America/New_York", "Asia/Kolkata"})),
          has_open_day_(seed % 2 == 0), end_(has_open_day_ ? kLastDay : kEndOfDays) {
        set_up_sessions();
        db_.exec(kGeneratorSchema);
        db_.exec("CREATE TABLE alarm (day timestamptz)");
        for (int n = 0; n < kGeneratorTables; ++n) {
            writer_.fill("t" + std::to_string(n));
        }
        db_.exec("ANALYZE t0, t1, t2, t3");
    }

    void play(int queries, Tally& tally) {
        while (std::ssize(models_) < queries) {
            add_model();
        }
        const int rounds = rounds_in_trial();
        for (int round = 0; round < rounds; ++round) {
            CAPTURE(round);
            journal_.clear();
            end_ = round < rounds / 2 ? end_ : kEndOfDays;
            play_round();
        }
        check_log();
        count(tally);
    }

private:
    void set_up_sessions() {
        for (Connection* session :
             {static_cast<Connection*>(&db_), &writer_.connection(), &straddler_.connection()}) {
            session->exec(kSessionSettings);
            session->exec("SET timezone = 'Pacific/Auckland'");
        }
        db_.exec("SET timezone = " + quote_literal(zone_));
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
        return "SELECT ROW(" + joined(shown, ", ") + ")::text FROM (" + from + ") q WHERE " +
               (model.generated.is_by_day ? time + " >= $1 AND " + time + " < $2"
                                          : "$1::timestamptz < $2") +
               " ORDER BY 1";
    }

    void prepare_query(const GeneratedModel& model) {
        db_.exec("PREPARE " + model.name + "(timestamptz, timestamptz) AS " +
                 text_of(model, model.generated.query.sql));
    }

    Rows rows_of_query(const GeneratedModel& model) {
        return db_.column("EXECUTE " + model.name + "('" + kFirstDay + "', '" + end_ + "')");
    }

    // An audit of a time-range model fails for one day only, so that a run splits its batch.
    void define(const GeneratedModel& model) {
        const Relation& query = model.generated.query;
        const std::string& time = query.columns.front().sql;
        if (model.generated.is_by_day) {
            db_.exec("SELECT strata.create_model($1, $2, $3, '1 day', $4, stop => $5, "
                     "allow_partial => $6, partition_width => $7, batch_size => $8, track => true)",
                     {model.name, query.sql, time, kFirstDay, kEndOfDays, has_open_day_,
                      dice_.percent(85) ? "700 days" : "2 days", 2 + dice_.below(6)});
        } else {
            db_.exec("SELECT strata.alter_model(strata.create_full_model($1, $2), track => true)",
                     {model.name, query.sql});
        }
        db_.exec("SELECT strata.set_upkeep($1, 'finest')", {model.name});
        if (dice_.percent(15)) {
            db_.exec("SELECT strata.add_audit($1, 'alarm', $2)",
                     {model.name, model.generated.is_by_day
                                      ? "SELECT 1 FROM alarm JOIN new_rows ON day = " + time
                                      : "SELECT 1 FROM alarm"});
        }
    }

    void add_model() {
        GeneratedModel model{"m" + std::to_string(++names_), generate_any_query(dice_, upstream_)};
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

        try {
            define(model);
        } catch (const SqlError& error) {
            // Its time may come from a subquery's buckets of a month.
            REQUIRE_THAT(error.report.message, contains("coarser than the grain"));
            return;
        }

        // With an open day, every refresh has the same `until`, within that day. An earlier day
        // whose `after` margin reaches beyond it would never be due, and so cannot be compared.
        if (has_open_day_ && db_.number("SELECT count(*) FROM strata.inputs "
                                        "WHERE model = $1::regclass AND after > '0'",
                                        {model.name}) > 0) {
            db_.exec("DROP TABLE " + model.name);
            return;
        }

        for (GeneratedModel& earlier : models_) {
            if ((model.generated.views + query.sql).find(earlier.name + " ") != std::string::npos) {
                earlier.is_read = model.reads_model = true;
                model.reads_days |= earlier.generated.is_by_day || earlier.reads_days;
            }
        }
        db_.exec("SELECT strata.create_live_view($1, $2)", {model.name, model.name + "_live"});
        refresh(db_, model);
        take_promises(model);

        // Once a number is stored, it has one spelling.
        if (rows < 20) {
            Relation& stored = upstream_.emplace_back(Relation{model.name, query.columns});
            for (Value& column : stored.columns) {
                column.is_loose = false;
            }
        }
        models_.push_back(std::move(model));
    }

    // What advise says is a promise too. A delta may fall back to keys, so there must be a key,
    // which one step through layers may lack.
    void take_promises(GeneratedModel& model) {
        if (model.generated.is_by_day) {
            return;
        }
        const bool is_keyed =
            db_.number("SELECT (bool_and(scope = 'keys') IS TRUE AND NOT EXISTS ("
                       "SELECT FROM strata.layers WHERE model = $1::regclass))::int "
                       "FROM strata.advise($1) WHERE input <> $1::regclass",
                       {model.name}) == 1;
        model.lesser_promise = is_keyed ? Scope::keys : Scope::whole;
        model.promise = std::min(model.generated.promise, model.lesser_promise);
    }

    static void disturb(GeneratedModel& model) {
        model.may_be_whole = true;
        model.promise = model.lesser_promise;
    }

    void check_scopes() {
        const Result builds = db_.exec(
            "SELECT model, max(array_position('{delta,keys,whole}', scope)) - 1, max(started_at) "
            "FROM strata.builds WHERE caused_by <> '{}' AND started_at > $1 GROUP BY 1 ORDER BY 3",
            {checked_until_});
        for (const std::vector<std::string>& row : builds.cells) {
            checked_until_ = row[2];
            const auto model = std::ranges::find(models_, row[0], &GeneratedModel::name);
            if (model == models_.end() || model->may_be_whole || model->promise == Scope::whole) {
                continue;
            }
            promises_[model->promise] += 1;
            if (const auto scope = static_cast<Scope>(std::stoi(row[1])); scope > model->promise) {
                FAIL_CHECK(model->name << " had a build of scope "
                                       << (scope == Scope::keys ? "keys\n" : "whole\n")
                                       << model->generated.views << model->generated.query.sql
                                       << "\nafter\n"
                                       << joined(journal_, "\n"));
                model->promise = model->lesser_promise = Scope::whole;
            }
        }
    }

    Rows rows_in(Connection& session, const GeneratedModel& model, const std::string& select) {
        return session.column(text_of(model, select), {kFirstDay, end_});
    }

    void compare(GeneratedModel& model, const std::string& relation, const Rows& expected) {
        compare(model, relation, rows_in(db_, model, "TABLE " + relation), expected);
    }

    void compare(GeneratedModel& model, const std::string& relation, const Rows& found,
                 const Rows& expected) {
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

    // A live view has the days that no refresh has come to.
    bool ends_as_stored(const GeneratedModel& model) const {
        return !model.reads_days || end_ == kEndOfDays;
    }

    // The whole view, and its rows with one value in some column.
    void check_live_view(Connection& session, GeneratedModel& model) {
        const Relation& query = model.generated.query;
        const std::string view = model.name + "_live";
        compare(model, view, rows_in(session, model, "TABLE " + view),
                rows_in(session, model, query.sql));

        const std::string& column = query.columns.at(dice_.below(std::ssize(query.columns))).sql;
        for (const std::string& condition :
             session.column("SELECT format(' WHERE %s = %L', $1::text, " + column + ") FROM " +
                                model.name + " ORDER BY 1 OFFSET $2 LIMIT 1",
                            {column, dice_.below(3)})) {
            compare(model, view + condition,
                    rows_in(session, model, "SELECT * FROM " + view + condition),
                    rows_in(session, model, "SELECT * FROM (" + query.sql + ") q" + condition));
        }
    }

    // A live view reads other models live too. The query gives those rows once they are refreshed.
    void check_live_views() {
        for (GeneratedModel& model : models_) {
            if (!model.reads_model) {
                check_live_view(db_, model);
            } else if (ends_as_stored(model)) {
                model.live_rows = rows_in(db_, model, "TABLE " + model.name + "_live");
            }
        }
    }

    void check_own_writes() {
        Connection& session = writer_.connection();
        session.exec("SAVEPOINT zone; SET LOCAL timezone = " + quote_literal(zone_));
        for (GeneratedModel& model : models_) {
            if (!model.reads_model && dice_.percent(30)) {
                check_live_view(session, model);
            }
        }
        session.exec("ROLLBACK TO zone");
    }

    // What its owner may do to a model that has changes waiting.
    void meddle_with(GeneratedModel& model) {
        const int kind = dice_.below(100);
        if (kind < 2) {
            disturb(model);
        }
        if (kind < 1) {
            db_.exec("SELECT strata.restate($1)", {model.name});
        } else if (kind < 2) {
            db_.exec("SELECT strata.set_upkeep($1, 'whole'), strata.set_upkeep($1, 'finest')",
                     {model.name});
        } else if (kind < 10 && model.generated.is_by_day) {
            db_.send("SELECT FROM strata.refresh($1, '2024-12-31', upstream => false)",
                     {model.name});
            finish(db_);
        }
    }

    // Some models are left to gather the changes of several rounds.
    void refresh_and_check() {
        std::vector<GeneratedModel*> refreshed;
        for (GeneratedModel& model : models_) {
            const std::optional<Rows> live_rows = std::exchange(model.live_rows, std::nullopt);
            if (!model.is_read && dice_.percent(8)) {
                continue;
            }
            meddle_with(model);
            refresh(db_, model);
            refreshed.push_back(&model);
            const Rows expected = rows_of_query(model);
            compare(model, model.name, expected);
            if (live_rows) {
                compare(model, model.name + "_live", *live_rows, expected);
            }
            if (ends_as_stored(model) && dice_.percent(25)) {
                compare(model, model.name + "_live", expected);
            }
        }
        check_scopes();
        for (GeneratedModel* model : refreshed) {
            model->may_be_whole = false;
        }
    }

    // No generated query raises an error, so no build by key or delta should have met one and been
    // tried again whole. That leaves the purge guard, audits and cancels.
    void check_log() {
        for (const GeneratedModel& model : models_) {
            const Rows errors = db_.column(R"(
                SELECT DISTINCT message FROM strata.describe_log($1)
                WHERE message LIKE '%built whole%' OR sqlstate NOT IN ('55000', '23514', '57014'))",
                                           {model.name});
            INFO(model.generated.views << model.generated.query.sql);
            CAPTURE(errors);
            CHECK(errors.empty());
        }
    }

    // Only builds that a change has caused count, and so not a model's first.
    void count(Tally& tally) {
        tally["queries"] += std::ssize(models_);
        tally["refreshes that had to be deltas"] += promises_[Scope::delta];
        tally["refreshes that had to be by key or delta"] += promises_[Scope::keys];
        if (is_rough_) {
            tally["kills"] += races_ / 2;
            tally["cancels"] += races_ - races_ / 2;
        }
        const Result counts = db_.exec(R"(
            WITH later AS MATERIALIZED (SELECT * FROM strata.builds WHERE caused_by <> '{}')
            SELECT 'builds of scope ' || scope, count(*) FROM later GROUP BY scope UNION ALL
            SELECT 'queries with a build of scope ' || scope, count(DISTINCT model) FROM later
            GROUP BY scope UNION ALL
            SELECT 'queries with a build by key or delta', count(DISTINCT model) FROM later
            WHERE scope <> 'whole' UNION ALL
            SELECT 'queries with layers and a build by key or delta', count(DISTINCT model) FROM later
            WHERE scope <> 'whole' AND model IN (SELECT model FROM strata.layers) UNION ALL
            SELECT 'deltas of ' || what, count(*) FROM later, LATERAL (VALUES
                ('full models', period IS NULL), ('intervals', period IS NOT NULL),
                ('open intervals', reason = 'partial'),
                ('models on models', caused_by::text LIKE '%m%')) kinds (what, is_so)
            WHERE scope = 'delta' AND is_so GROUP BY what)");
        for (const std::vector<std::string>& row : counts.cells) {
            tally[row[0]] += std::stoll(row[1]);
        }
    }

    // Refreshing.

    // A day is due only after all that it reads, and a bucket of an input may reach past its end.
    std::string until() const {
        return "timestamptz '" + end_ + " " + zone_ +
               (has_open_day_ ? "' - interval '1 hour'" : "' + interval '1 year'");
    }

    std::string refresh_call(const GeneratedModel& model) const {
        return "SELECT FROM strata.refresh('" + model.name + "', " + until() +
               ", upstream => false)";
    }

    // Random deletions often look like a purge that nobody declared.
    static bool is_purge_guard(const Report& error) {
        return error.sqlstate == "55000" && error.hint.find("discard") != std::string::npos;
    }

    void refresh(Connection& session, const GeneratedModel& model) const {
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
        db_.exec("INSERT INTO alarm VALUES ($1)", {dice_.word({"2024-12-30", "2025-01-01"})});
        journal_.push_back("-- run begins");
        db_.send("CALL strata.run(until => " + until() + ")");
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
        for (GeneratedModel& model : models_) {
            disturb(model);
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
            check_own_writes();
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
        straddler_.exec(dice_.word({"BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ"}));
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
        std::ranges::for_each(models_, disturb);
        writer_.exec("COMMIT");
        refresh_and_check();
    }

    void play_round() {
        const std::string table = dice_.percent(35) ? writer_.any_table() : "";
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
    bool has_open_day_;                       // whether refreshes are as of an hour before end_
    std::string end_;                         // of the days that the models have so far
    std::string checked_until_ = "-infinity"; // the builds whose scopes have been checked
    std::map<Scope, int> promises_;           // how many of each have been checked
    int names_ = 0;
    int races_ = 0; // in a rough trial, they end by a cancel and by a kill in turn
    std::vector<GeneratedModel> models_;
    std::vector<Relation> upstream_;
};

} // namespace

TEST_CASE("random queries stay equal to their models under random writes", "[keys]") {
    Tally total = play_trials(4 * kQueriesInTrial, [](unsigned seed, Tally& tally) {
        Database db;
        Trial(db, seed, false).play(kQueriesInTrial, tally);
    });

    // Whole builds alone would be right too.
    CHECK(total["queries with a build by key or delta"] > total["queries"] / 2);
    CHECK(total["queries with layers and a build by key or delta"] > total["queries"] / 8);
    const long long refreshes = total["queries"] * rounds_in_trial();
    CHECK(total["refreshes that had to be deltas"] > refreshes / 25);
    CHECK(total["refreshes that had to be by key or delta"] > refreshes / 50);
    CHECK(total["queries with a build of scope keys"] > total["queries"] / 4);
    CHECK(total["queries with a build of scope delta"] > total["queries"] / 6);
    for (const std::string kind :
         {"full models", "intervals", "open intervals", "models on models"}) {
        CAPTURE(kind);
        CHECK(total["deltas of " + kind] > 0);
    }
}

TEST_CASE("random queries stay equal to their models through cancels and crashes", "[keys]") {
    Cluster cluster({.settings = {"max_prepared_transactions = 2"}});
    Tally total = play_trials(kQueriesInTrial, [&](unsigned seed, Tally& tally) {
        Database db(cluster, "trial" + std::to_string(seed));
        Trial(db, seed, true).play(kQueriesInTrial / 2, tally);
    });
    CHECK(total["builds of scope keys"] > 0);
    CHECK(total["builds of scope delta"] > 0);
    CHECK(total["cancels"] > 0);
    CHECK(total["kills"] > 0);
}
