// Models of random queries that read the clock equal their queries, as the clock moves forward and
// back, between writes and together with them.
//
// The queries are those of support/query_kinds.h, with comparisons of the clock put into them.
// Each is checked against its own text with a literal time in the clock's place.
#include <regex>

#include "support/harness.h"
#include "support/query_kinds.h"
#include "support/random_writer.h"
#include "support/trials.h"

using namespace strata::test;

namespace {

constexpr int kQueriesInTrial = 30;

// The tables' times lie in the six days from 2024-12-29 on. Within those the first zone puts its
// clocks back at 01:00 on December 31, and forward on January 2. The second does both at midnight.
const Rows kZones{"EST5EDT,J2/7,J365/1", "EST5EDT,J2/0,J365/0", "EST5EDT,J2/7,J365/1", "UTC",
                  "Asia/Kolkata"};

const Rows kClockTimes{"now()",
                       "now()",
                       "(now() - interval '1 day')",
                       "(now() - interval '36 hours')",
                       "(SELECT now() - interval '30 hours')",
                       "(now() + interval '1 day 10 minutes')",
                       "(now() + interval '88 days' - interval '1 month' - interval '59 days')",
                       "date_trunc('day', now())",
                       "date_trunc('hour', now() - interval '1 day')",
                       "current_date::timestamptz",
                       "(localtimestamp - interval '12 hours')::timestamptz",
                       "nullif(date_trunc('day', now()), '2025-01-01')"};

// "@" stands for a table, "?" for an operator, and "#" for one of the times above.
const Rows kClockTests{"@.at ? #",
                       "@.at ? #",
                       "# ? @.at",
                       "@.at BETWEEN # - interval '2 days' AND #",
                       "# - @.at ? interval '1 day'",
                       "extract(epoch FROM now() - @.at) / 3600 ? 12",
                       "extract(day FROM now() - @.at) ? 1",
                       "@.at + interval '1 day' ? #",
                       "@.at + interval '2 months' ? now() + interval '59 days'",
                       "@.at::date ? current_date - 1",
                       "current_date - @.at::date ? 1",
                       "@.at::timestamp ? localtimestamp",
                       "@.at::timestamp ? now()",
                       "date_trunc('day', @.at) ? #",
                       "(@.at AT TIME ZONE 'Asia/Tokyo')::date ? current_date",
                       "@.epoch ? extract(epoch FROM #)",
                       "@.epoch::bigint << 16 ? floor(extract(epoch FROM now()))::bigint << 16",
                       "to_timestamp(@.epoch) ? #",
                       "@.a ? extract(dow FROM now())",
                       "to_char(@.at, 'MMDD') ? to_char(now(), 'MMDD')",
                       "coalesce(@.at, '2025-01-01') ? #",
                       "@.at + @.b * interval '12 hours' ? #",
                       "tstzrange(@.at, @.at + interval '1 day') @@> #",
                       "@.at IS DISTINCT FROM date_trunc('day', now())"};

std::string replaced(const std::string& text, const std::string& pattern,
                     const std::function<std::string(const std::smatch&)>& replacement) {
    const std::regex wanted(pattern);
    std::string result;
    auto rest = text.cbegin();
    for (std::smatch match; std::regex_search(rest, text.cend(), match, wanted);
         rest = match.suffix().first) {
        result += match.prefix().str() + replacement(match);
    }
    return result.append(rest, text.cend());
}

class ClockTrial {
public:
    ClockTrial(Database& db, unsigned seed)
        : db_(db), dice_(seed), writer_(db.connect(), dice_, journal_) {
        db_.exec("SET client_min_messages = warning; SET jit = off; "
                 "SET plan_cache_mode = force_generic_plan; SET timezone = " +
                 quote_literal(kZones[seed % kZones.size()]));
        db_.exec(kGeneratorSchema);
        for (int n = 0; n < kGeneratorTables; ++n) {
            writer_.fill("t" + std::to_string(n));
            shift_some_rows("t" + std::to_string(n));
        }
        db_.exec("ANALYZE t0, t1, t2, t3");
        clock_ = db_.value("SELECT " + any_time());
    }

    void play(Tally& tally) {
        while (std::ssize(models_) < kQueriesInTrial) {
            add_model();
        }
        for (int round = 0; round < generator_setting("STRATA_GENERATOR_ROUNDS", 14); ++round) {
            const int kind = dice_.below(10);
            if (kind < 6) {
                write();
            }
            if (kind > 1) {
                move_clock();
            }
            std::erase_if(models_, [&](const auto& model) { return !is_right(model); });
            journal_.clear();
        }
        CHECK(db_.rows("SELECT model, message FROM strata.log WHERE message IS NOT NULL").empty());
        tally["queries"] += kQueriesInTrial;
        for (const auto& row : db_.exec("SELECT scope, count(*) FROM strata.builds "
                                        "WHERE reason = 'clock' GROUP BY 1")
                                   .cells) {
            tally["builds for time alone of scope " + row[0]] += std::stoll(row[1]);
        }
    }

private:
    struct ClockModel {
        std::string name;
        Relation query;
    };

    std::string clock_test(const std::string& table) {
        return replaced(dice_.pick(kClockTests), "@@|[@?#]", [&](const std::smatch& mark) {
            return mark.str() == "@@"  ? "@"
                   : mark.str() == "@" ? table
                   : mark.str() == "#" ? dice_.pick(kClockTimes)
                                       : dice_.word({">", ">", ">=", "<", "<=", "="});
        });
    }

    // The clock takes the place of some constants, filters and boolean columns, and filters some
    // tables. Equal texts stay equal, since they may be grouped by.
    std::string with_clock(std::string sql) {
        std::map<std::string, std::string> chosen;
        const auto sometimes = [&](const std::smatch& match, const std::string& other) {
            const bool is_table =
                match.size() < 2 ||
                std::regex_search(sql, std::regex("t\\d " + match.str(1) + "\\b"));
            return chosen
                .try_emplace(match.str(), is_table && dice_.percent(70) ? other : match.str())
                .first->second;
        };
        sql = replaced(sql, R"(to_timestamp\(\d+\)::timestamptz)", [&](const std::smatch& match) {
            return sometimes(match, dice_.pick(kClockTimes));
        });
        sql = replaced(sql, R"((x\d+)\.(?:f\b|[abnse] (?:<>|<=|>=) [^ :]+::\w+))",
                       [&](const std::smatch& match) {
                           return sometimes(match, "(" + clock_test(match.str(1)) + ")");
                       });
        return replaced(sql, R"(\b(t\d) (x\d+))", [&](const std::smatch& match) {
            return dice_.percent(75) ? match.str()
                                     : "(SELECT * FROM " + match.str(1) + " w WHERE " +
                                           clock_test("w") + ") " + match.str(2);
        });
    }

    static std::string text_of(const Relation& query, const std::string& from) {
        Rows shown;
        for (const Value& column : query.columns) {
            shown.push_back(column.is_loose ? "trim_scale(" + column.sql + ")" : column.sql);
        }
        return "SELECT ROW(" + joined(shown, ", ") + ")::text FROM (" + from + ") q ORDER BY 1";
    }

    Rows expected_rows(const ClockModel& model) {
        return db_.column("EXECUTE " + model.name + "(" + quote_literal(clock_) + ")");
    }

    void add_model() {
        const GeneratedQuery generated = generate_any_query(dice_, {});
        const ClockModel model{"m" + std::to_string(++names_),
                               {with_clock(generated.query.sql), generated.query.columns}};
        const std::string oracle =
            replaced(model.query.sql, R"(now\(\)|current_date|localtimestamp)",
                     [](const std::smatch& call) -> std::string {
                         return call.str() == "now()"          ? "$1"
                                : call.str() == "current_date" ? "$1::date"
                                                               : "$1::timestamp";
                     });
        if (generated.query.sql.find('$') != std::string::npos || oracle == model.query.sql) {
            return;
        }
        INFO(generated.views << model.query.sql);
        try {
            db_.exec(generated.views + "PREPARE " + model.name + "(timestamptz) AS " +
                     text_of(model.query, oracle));
            if (expected_rows(model).size() > 300) {
                return;
            }
        } catch (const SqlError& error) {
            // A column that has been put in may not exist or be grouped by, or may spoil a FULL
            // JOIN.
            const std::string& state = error.report.sqlstate;
            REQUIRE((state == "42703" || state == "42803" || state == "0A000"));
            return;
        }
        db_.exec("SELECT strata.alter_model(strata.create_full_model($1, $2), track => true)",
                 {model.name, model.query.sql});
        db_.exec("SELECT strata.set_upkeep($1, 'finest')", {model.name});
        if (is_right(model)) {
            models_.push_back(model);
        }
    }

    bool is_right(const ClockModel& model) {
        INFO(model.query.sql << "\nat " << clock_ << " after\n" << joined(journal_, "\n"));
        db_.exec("SELECT strata.refresh($1, $2)", {model.name, clock_});
        const Rows found = db_.column(text_of(model.query, "TABLE " + model.name));
        const Rows expected = expected_rows(model);
        CHECK(found == expected);
        return found == expected;
    }

    // Near a multiple of twelve hours, where the rows are, or in the hours after one, where the
    // clocks change.
    std::string any_time() {
        const int half_days = dice_.below(13);
        return "timestamptz '2024-12-29 00:00+00' + " + std::to_string(half_days) +
               " * interval '12 hours' + " + any_shift();
    }

    std::string any_shift() {
        return "interval '" +
               dice_.word({"0", "0", "-1 microsecond", "1 microsecond", "3:10", "3:50", "4:00",
                           "4:10", "4:30", "4:50", "5:00", "5:10", "5:30", "6:30"}) +
               "'";
    }

    void move_clock() {
        const std::string from = "timestamptz " + quote_literal(clock_);
        const int kind = dice_.below(10);
        journal_.push_back("-- the clock moves from " + clock_);
        clock_ = db_.value(
            "SELECT " +
            (kind < 2   ? any_time()
             : kind < 3 ? "timestamptz '2024-12-31 00:00+00' + " + any_shift()
             : kind < 7
                 ? from + " + interval '" +
                       dice_.word({"1 microsecond", "20 min", "40 min", "1:00", "-1:00"}) + "'"
                 : from + " + interval '" + dice_.word({"12:00", "24:00", "-12:00"}) + "'"));
    }

    void shift_some_rows(const std::string& table) {
        const std::string time = dice_.percent(50) ? "timestamptz '2024-12-31 00:00+00'" : "at";
        const std::string shift = any_shift();
        writer_.exec("UPDATE " + table + " SET at = " + time + " + " + shift +
                     " WHERE id % 4 = " + std::to_string(dice_.below(4)));
    }

    void write() {
        const std::string table = writer_.any_table();
        writer_.exec("BEGIN");
        writer_.write(dice_.percent(60) ? table : "");
        if (dice_.percent(30)) {
            shift_some_rows(table);
        }
        writer_.exec("COMMIT");
    }

    Database& db_;
    Dice dice_;
    Rows journal_; // of the present round
    RandomWriter writer_;
    std::string clock_;
    int names_ = 0;
    std::vector<ClockModel> models_;
};

} // namespace

TEST_CASE("random queries stay equal to their models as the clock moves", "[clock]") {
    Tally tally = play_trials(kQueriesInTrial, [](unsigned seed, Tally& counts) {
        Database db;
        ClockTrial(db, seed).play(counts);
    });

    // Whole builds alone would be right too.
    CHECK(tally["builds for time alone of scope keys"] > tally["queries"] / 10);
    CHECK(tally["builds for time alone of scope delta"] > tally["queries"] / 10);
}
