// Random graphs of models under writes, restatements, failures and expiry.
//
// Every relation has the columns (at, base, n). "n" is what the writes change. "base" counts source
// rows that are never written again, only purged, so its right value is known for all time: each
// relation has a view "true_NAME" that computes it from a source that loses nothing. An interval
// that was built from a part of its input shows in "base", however long ago it was sealed.
#include <random>

#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr int kModels = 9;
constexpr int kRounds = 24;
constexpr int kWeeks = 16;

constexpr const char* kSetup = R"(
    SET client_min_messages = warning;
    SET jit = off;
    CREATE FUNCTION hour(h int) RETURNS timestamptz LANGUAGE sql IMMUTABLE
        RETURN timestamptz '2024-11-11 00:00+00' + make_interval(hours => h);
    CREATE VIEW true_cut AS
        SELECT hour(h) AS at, 1 AS base, 0 AS n FROM generate_series(0, 16 * 168 - 1, 6) h;
    CREATE VIEW true_plain AS TABLE true_cut;
    CREATE TABLE cut (at timestamptz, base int, n int, id serial, revision serial)
        PARTITION BY RANGE (at);
    CREATE TABLE plain (LIKE cut INCLUDING DEFAULTS);
    SELECT strata.set_frontier('plain', since => hour(0));

    CREATE TABLE broken (model text, at timestamptz);
    -- Its SQL is dynamic, or "broken" would be an input, and would make every interval owed.
    CREATE FUNCTION trap(m text, t timestamptz) RETURNS int LANGUAGE plpgsql STABLE AS $$
    DECLARE
        is_sound int;
    BEGIN
        EXECUTE 'SELECT (count(*) = 0)::int FROM broken
                 WHERE model = $1 AND $2 >= at AND $2 < at + interval ''1 day''' INTO is_sound USING m, t;
        RETURN 1 / is_sound - 1;
    END $$)";

struct Model {
    std::string name;
    std::string query;
    bool has_retention = false;
};

class Graph {
public:
    explicit Graph(unsigned seed) : random_(seed) {
        db_.exec(kSetup);
        for (int i = 0; i < kWeeks * 168 / kPartitionHours; ++i) {
            db_.exec("CREATE TABLE cut_" + std::to_string(i) +
                     " PARTITION OF cut FOR VALUES FROM (" + hour(i * kPartitionHours) + ") TO (" +
                     hour((i + 1) * kPartitionHours) + ")");
        }
        db_.exec("INSERT INTO cut TABLE true_cut; INSERT INTO plain TABLE true_cut");
        add_copies();
    }

    void play() {
        for (int round = 0; round < kRounds; ++round) {
            CAPTURE(round);
            // Most models are there from the start; the rest find their inputs trimmed.
            while (std::ssize(models_) < kModels - 3 + round / 6) {
                add_model();
            }
            for (int i = 0; i < 4; ++i) {
                disturb();
            }
            const bool is_clean = round % 3 == 2;
            if (is_clean) {
                db_.exec("DELETE FROM broken");
            }
            now_ += 2 + below(140);
            const std::vector<Rows> sealed = sealed_rows();
            run(is_clean);
            check_sealed(sealed);
            if (is_clean) {
                check_current();
            }
        }

        // The run was not too tame to show anything.
        CHECK(failed_runs_ > 0);
        CHECK(sealed_seen_ > 0);
        CHECK(current_seen_ > 0);
    }

private:
    static constexpr int kPartitionHours = 96;

    static std::string hour(int h) { return "hour(" + std::to_string(h) + ")"; }
    int below(int n) { return static_cast<int>(random_() % static_cast<unsigned>(n)); }

    template <typename T>
    T pick(const std::vector<T>& choices) {
        return choices[below(static_cast<int>(choices.size()))];
    }

    void add_copies() {
        db_.exec(R"(
            SELECT strata.create_cursor_model('latest', 'TABLE cut', 'revision', unique_key => '{id}');
            SELECT strata.create_full_model('whole', 'SELECT at, base, n FROM plain');
            CREATE VIEW true_latest AS TABLE true_cut;
            CREATE VIEW true_whole AS TABLE true_cut)");
    }

    void add_model() {
        const std::string name = "m" + std::to_string(models_.size());
        const auto zone = pick<std::string>({"UTC", "UTC", "Asia/Tokyo", "America/New_York"});
        const auto grain = pick<std::string>({"6 hours", "1 day", "1 day", "7 days"});
        const bool is_rolling = grain == "1 day" && below(2) == 0;
        std::vector<std::string> inputs{pick(relations_)};
        if (below(2) == 0) {
            inputs.push_back(pick(relations_));
        }
        const auto query = [&](const std::string& prefix, const std::string& trap) {
            std::string rows;
            for (const std::string& input : inputs) {
                rows += rows.empty() ? "" : " UNION ALL ";
                rows.append("SELECT at, base, n FROM ").append(prefix).append(input);
            }
            const std::string sums = "SELECT strata.bucket('" + grain + "', at, '" + zone +
                                     "') AS at, sum(base) AS base, sum(n) AS n FROM (" + rows +
                                     ") r GROUP BY 1";
            return (is_rolling ? "SELECT at, sum(base) OVER w AS base, sum(n) OVER w"
                               : "SELECT at, base, n") +
                   trap + " AS n FROM (" + sums +
                   ") s WINDOW w AS (ORDER BY at RANGE '2 days' PRECEDING)";
        };

        const Model model{name, query("", " + trap('" + name + "', at)"), below(3) == 0};
        const int lookback = below(3);
        const int kept_days = std::max(3 + below(10), grain == "7 days" ? 7 : 1);
        db_.exec("CREATE VIEW true_" + name + " AS " + query("true_", ""));
        db_.exec("SELECT strata.create_model($1, $2, 'at', $3, hour(-200), stop => hour($4), "
                 "time_zone => $5, lookback => $6, track => true, retention => $7)",
                 {name, model.query, grain, (kWeeks - 2) * 168, zone, lookback,
                  model.has_retention ? Parameter(std::to_string(kept_days) + " days")
                                      : Parameter(std::nullopt)});
        models_.push_back(model);
        relations_.insert(relations_.end(), 2, name);
    }

    void disturb() {
        const auto source = pick<std::string>({"cut", "plain"});
        const int oldest = source == "cut" ? dropped_ * kPartitionHours : purged_;
        const std::string at = hour(oldest + below(now_ - oldest));
        const std::string victim = pick(models_).name;
        switch (below(9)) {
        case 0:
        case 1:
            db_.exec("INSERT INTO " + source + " VALUES (" + at + ", 0, $1)", {1 + below(1000)});
            break;
        case 2:
            db_.exec("UPDATE " + source + " SET at = " + at +
                     ", revision = DEFAULT WHERE id = (SELECT max(id) FROM " + source +
                     " WHERE base = 0)");
            break;
        case 3:
            db_.exec("DELETE FROM plain WHERE base = 0 AND at > " + at);
            break;
        case 4:
            restate(victim, at);
            break;
        case 5:
            db_.exec("INSERT INTO broken VALUES ($1, " + hour(now_ - below(24)) + ")", {victim});
            break;
        case 6:
            db_.exec("SELECT strata.alter_model($1, batch_size => $2)", {victim, 4 + below(20)});
            break;
        case 7:
            while ((dropped_ + 2) * kPartitionHours < now_ && below(4) > 0) {
                db_.exec("DROP TABLE cut_" + std::to_string(dropped_++));
            }
            break;
        default:
            purged_ += below(now_ - purged_);
            db_.exec("SELECT strata.set_frontier('plain', since => " + hour(purged_) +
                     "); DELETE FROM plain WHERE at < " + hour(purged_));
        }
    }

    void restate(const std::string& model, const std::string& from) {
        try {
            db_.exec("SELECT strata.restate($1, " + from + ")", {model});
        } catch (const SqlError& error) {
            REQUIRE_THAT(error.report.message, contains("sealed"));
        }
    }

    void run(bool is_clean) {
        try {
            if (!is_clean && below(3) == 0) {
                db_.exec("SELECT strata.refresh($1, " + hour(now_) + ")", {pick(models_).name});
            } else {
                db_.exec("CALL strata.run(until => " + hour(now_) + ")");
            }
        } catch (const SqlError& error) {
            INFO(error.report.text());
            REQUIRE(error.report.sqlstate == "22012");
            REQUIRE_FALSE(is_clean);
            ++failed_runs_;
        }
    }

    // The rows of a relation or query that lie in certain of a model's intervals.
    Rows rows_in(const Model& model, const std::string& from, const std::string& intervals,
                 const std::string& columns = "at, base, n") {
        return db_.rows("SELECT " + columns + " FROM (" + from +
                            ") q WHERE at <@ (SELECT range_agg(period) FROM strata.intervals "
                            "WHERE model = $1::regclass AND query_version IS NOT NULL AND " +
                            intervals + ") ORDER BY at",
                        {model.name});
    }

    std::vector<Rows> sealed_rows() {
        std::vector<Rows> sealed;
        sealed.reserve(models_.size());
        for (const Model& model : models_) {
            sealed.push_back(rows_in(model, "TABLE " + model.name, "state = 'sealed'"));
        }
        return sealed;
    }

    void check_sealed(const std::vector<Rows>& before) {
        const std::vector<Rows> after = sealed_rows();
        for (std::size_t i = 0; i < models_.size(); ++i) {
            CAPTURE(models_[i].name, models_[i].query);
            const std::string since =
                models_[i].has_retention
                    ? db_.value("SELECT since FROM strata.status WHERE model = $1::regclass",
                                {models_[i].name})
                    : "";
            Rows kept = before[i];
            std::erase_if(kept, [&](const std::string& row) { return row < since; });
            CAPTURE(kept, after[i]);
            REQUIRE(std::includes(after[i].begin(), after[i].end(), kept.begin(), kept.end()));
            sealed_seen_ += kept.size();
        }
    }

    void check_current() {
        for (const Model& model : models_) {
            CAPTURE(model.name, model.query);
            const std::string stored = "TABLE " + model.name;
            const Rows current = rows_in(model, stored, "state <> 'sealed'");
            REQUIRE(current == rows_in(model, model.query, "state <> 'sealed'"));
            REQUIRE(db_.rows("SELECT at, base FROM " + model.name + " ORDER BY at") ==
                    rows_in(model, "TABLE true_" + model.name, "true", "at, base"));
            const Rows left =
                db_.rows("SELECT * FROM strata.plan($1, " + hour(now_) +
                             ") WHERE reason <> 'untracked' UNION ALL "
                             "SELECT $1, * FROM strata.gaps($1) WHERE reason = 'missing'",
                         {model.name});
            CAPTURE(left);
            REQUIRE(left.empty());
            current_seen_ += current.size();
        }
    }

    Database db_;
    std::mt19937 random_;
    std::vector<std::string> relations_{"cut", "cut", "plain", "latest", "whole"};
    std::vector<Model> models_;
    int now_ = 200;   // in hours, as is the next
    int purged_ = 0;  // from "plain"
    int dropped_ = 0; // partitions of "cut"
    int failed_runs_ = 0;
    std::size_t sealed_seen_ = 0;
    std::size_t current_seen_ = 0;
};

} // namespace

TEST_CASE("a random graph equals its queries, and keeps what is sealed", "[graph]") {
    const unsigned seed = GENERATE(1U, 2U, 3U);
    CAPTURE(seed);
    Graph(seed).play();
}
