// Time-range models against answers that other programs gave.
#include "support/harness.h"

#include <random>

using namespace strata::test;

namespace {

// "reports" holds the whole year, and "flights" what has arrived. An outage fails a model on one
// day.
void load_flights(Connection& db) {
    db.exec(R"(
        SET timezone = 'America/New_York';
        CREATE UNLOGGED TABLE reports (id int, scheduled_at timestamptz, reported_at timestamptz,
            carrier text, flight int, origin text, dest text, dep_delay int, arr_delay int,
            distance int);
        CREATE UNLOGGED TABLE flights (LIKE reports);
        CREATE INDEX ON flights (scheduled_at);
        CREATE TABLE expected (day date, origin text, flights bigint, delay_minutes bigint,
            miles bigint);
        CREATE TABLE outages (model text, day date);
        CREATE FUNCTION is_up(model text, day date) RETURNS boolean LANGUAGE sql STABLE
            RETURN 1 / (1 - (SELECT count(*) FROM outages o
                             WHERE (o.model, o.day) = (is_up.model, is_up.day))) = 1)");
    db.copy_csv("reports", data_path("flights.csv.gz"));
    db.copy_csv("expected", data_path("flights_daily.csv"));
    db.exec("CREATE INDEX ON reports (reported_at); ANALYZE reports");
}

struct Variant {
    std::string name;
    std::string publish;
    int lookback;
    bool is_flaky;
};

void create(Connection& db, const Variant& model) {
    db.exec("SELECT strata.create_model($1, $2, 'day', '1 day', '2013-01-01', lookback => $3, "
            "time_zone => 'America/New_York', publish => $4, track => false)",
            {model.name,
             "SELECT * FROM (SELECT scheduled_at::date AS day, origin, count(*) AS flights, "
             "coalesce(sum(dep_delay), 0) AS delay_minutes, sum(distance) AS miles FROM flights "
             "WHERE scheduled_at >= $1 AND scheduled_at < $2 GROUP BY 1, 2) days WHERE is_up(" +
                 quote_literal(model.name) + ", day + 0 * flights::int)",
             model.lookback, model.publish});
}

long long differences(Connection& db, const std::string& model) {
    return db.number("SELECT count(*) FROM ((TABLE expected EXCEPT ALL TABLE " + model +
                     ") UNION ALL (TABLE " + model + " EXCEPT ALL TABLE expected)) d");
}

} // namespace

TEST_CASE("refresh processes the intervals that SQLMesh does", "[reference]") {
    SKIP_WITHOUT_DATA("intervals.jsonl");
    Database db;
    db.exec("CREATE TABLE cases (id serial, spec jsonb)");
    db.copy("COPY cases (spec) FROM STDIN", read_file(data_path("intervals.jsonl")));

    const Rows cases = db.column("SELECT id FROM cases ORDER BY id");
    REQUIRE(!cases.empty());
    for (const std::string& id : cases) {
        db.exec(R"(SELECT strata.create_model('model', 'SELECT $1 AS at WHERE false', 'at',
                       (spec ->> 'grain')::interval, (spec ->> 'start')::timestamptz,
                       lookback => (spec ->> 'lookback')::int, track => false) FROM cases WHERE id = $1)",
                {id});
        const Result steps = db.exec(R"(
            SELECT until, ARRAY(SELECT tstzrange((pair ->> 0)::timestamptz, (pair ->> 1)::timestamptz)
                                FROM jsonb_array_elements(spec -> 'expected' -> n::int - 1) pair)
            FROM cases, jsonb_array_elements_text(spec -> 'steps') WITH ORDINALITY AS s (until, n)
            WHERE id = $1 ORDER BY n)",
                                     {id});
        for (const Rows& step : steps.cells) {
            INFO("line " << id << ", until " << step[0]);
            for (const std::string function : {"plan", "refresh"}) {
                REQUIRE(db.value("SELECT ARRAY(SELECT period FROM strata." + function +
                                     "('model', $1))",
                                 {step[0]}) == step[1]);
            }
        }
        db.exec("DROP TABLE model");
    }
}

TEST_CASE("a year of flights, reported late and refreshed daily, adds up", "[reference]") {
    SKIP_WITHOUT_DATA("flights.csv.gz");
    SKIP_WITHOUT_DATA("flights_daily.csv");
    Database db;
    load_flights(db);
    const std::vector<Variant> models = {{"swapped", "swap", 2, false},
                                         {"automatic", "auto", 2, false},
                                         {"swapped_flaky", "swap", 2, true},
                                         {"automatic_flaky", "auto", 2, true},
                                         {"short_sighted", "auto", 1, false}};
    for (const Variant& model : models) {
        create(db, model);
    }

    std::mt19937 random(2013); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    int failures = 0;
    for (const std::string& day : db.column(
             "SELECT generate_series('2013-01-02'::timestamptz, '2014-01-04', '1 day')::date")) {
        db.exec("INSERT INTO flights SELECT * FROM reports WHERE reported_at >= $1::date - 1 "
                "AND reported_at < $1::date ORDER BY reported_at",
                {day});
        for (const Variant& model : models) {
            const std::string arguments = "('" + model.name + "', '" + day + "')";
            if (!model.is_flaky || day < "2013-01-04" || day > "2014" || random() % 10 != 0) {
                db.exec("SELECT strata.refresh" + arguments);
                continue;
            }
            // The day that fails is the one about to leave the lookback window.
            db.exec("INSERT INTO outages VALUES ($1, $2::date - 3)", {model.name, day});
            const std::string call =
                ++failures % 2 == 0 ? "CALL strata.run" : "SELECT strata.refresh";
            REQUIRE(db.error(call + arguments).sqlstate == "22012");
            db.exec("DELETE FROM outages");
        }
    }

    CHECK(db.number("SELECT count(*) FROM flights") == 336'776);
    CHECK(failures > 50);
    for (const Variant& model : models) {
        INFO(model.name);
        CHECK((differences(db, model.name) == 0) == (model.lookback == 2));
    }
    CHECK(db.column("SELECT DISTINCT method FROM strata.log WHERE model = 'swapped'::regclass "
                    "AND rows > 0") == Rows{"swap"});
}
