// A year of flights, arriving in the order in which they were reported, up to two days late.
#include "support/harness.h"

using namespace strata::test;

TEST_CASE("a tracked model of the flights needs no lookback", "[tracking][flights]") {
    SKIP_WITHOUT_DATA("flights.csv.gz");
    Database db;
    db.exec(R"(
        SET timezone = 'America/New_York';
        CREATE UNLOGGED TABLE feed (id int, scheduled_at timestamptz, reported_at timestamptz,
            carrier text, flight int, origin text, dest text, dep_delay int, arr_delay int,
            distance int);
        CREATE TABLE flights (LIKE feed);
        CREATE INDEX ON flights (scheduled_at);
        CREATE TABLE airlines (carrier text PRIMARY KEY, name text);
        CREATE TABLE expected (day date, origin text, flights int, delay_minutes int, miles int))");
    db.copy_csv("feed", data_path("flights.csv.gz"));
    db.copy_csv("airlines", data_path("airlines.csv"));
    db.copy_csv("expected", data_path("flights_daily.csv"));
    db.exec("CREATE INDEX ON feed (reported_at); ANALYZE feed, airlines");

    const std::string query = R"(
        SELECT scheduled_at::date AS day, origin, name, count(*) AS flights, sum(distance) AS miles
        FROM flights JOIN airlines USING (carrier) GROUP BY 1, 2, 3)";
    db.exec("SELECT strata.create_model('daily', $1, 'day', '1 day', '2013-01-01', "
            "stop => '2014-01-01', lookback => 0, track => true)",
            {query});

    // Each midnight, the day's reports are loaded and the model is refreshed. It must rebuild just
    // the earlier days that they concern, except on the night after an airline changes its name.
    constexpr int kRenamedOn = 20;
    long long corrections = 0;
    for (int night = 1; night <= 368; ++night) {
        INFO("night " << night);
        const std::string midnight =
            db.value("SELECT (date '2013-01-01' + $1::int)::timestamptz", {night});
        const Rows late = db.column(R"(
            WITH loaded AS (
                INSERT INTO flights SELECT * FROM feed
                WHERE reported_at >= $1::timestamptz - interval '1 day' AND reported_at < $1
                RETURNING scheduled_at::date AS day)
            SELECT DISTINCT day FROM loaded WHERE day < $1::date - 1 ORDER BY 1)",
                                    {midnight});
        if (night == kRenamedOn) {
            db.exec("UPDATE airlines SET name = 'Renamed Air' WHERE carrier = 'UA'");
        }
        const Rows changed =
            db.column("SELECT lower(period)::date FROM strata.refresh('daily', $1) "
                      "WHERE reason <> 'missing' ORDER BY 1",
                      {midnight});
        if (night == kRenamedOn) {
            REQUIRE(changed.size() == kRenamedOn - 1);
        } else {
            REQUIRE(changed == late);
        }
        corrections += std::ssize(late);
    }
    CHECK(corrections > 365);

    CHECK(db.number("SELECT count(*) FROM flights") == 336776);
    CHECK(db.rows("SELECT * FROM daily ORDER BY 1, 2, 3") == db.rows(query + " ORDER BY 1, 2, 3"));
    CHECK(db.rows("SELECT day, origin, sum(flights), sum(miles) FROM daily GROUP BY 1, 2 "
                  "ORDER BY 1, 2") ==
          db.rows("SELECT day, origin, flights, miles FROM expected ORDER BY 1, 2"));
}

TEST_CASE("totals by carrier follow the flights while carriers are renamed",
          "[tracking][flights]") {
    SKIP_WITHOUT_DATA("flights.csv.gz");
    Database db;
    db.exec(R"(
        CREATE UNLOGGED TABLE feed (id int, scheduled_at timestamptz, reported_at timestamptz,
            carrier text, flight int, origin text, dest text, dep_delay int, arr_delay int,
            distance int);
        CREATE TABLE flights (LIKE feed);
        CREATE INDEX ON flights (carrier);
        CREATE TABLE airlines (carrier text PRIMARY KEY, name text))");
    db.copy_csv("feed", data_path("flights.csv.gz"));
    db.copy_csv("airlines", data_path("airlines.csv"));
    db.exec("CREATE INDEX ON feed (reported_at); ANALYZE feed, airlines");

    const std::string query = R"(
        SELECT name, count(*) AS flights, sum(distance) AS miles, max(arr_delay) AS worst_delay
        FROM flights JOIN airlines USING (carrier) GROUP BY 1)";
    db.exec("SELECT strata.alter_model(strata.create_full_model('carriers', $1), track => true)",
            {query});
    db.exec("SELECT strata.set_upkeep('carriers', 'finest'), strata.refresh('carriers')");
    const Rows carriers = db.column("SELECT carrier FROM airlines ORDER BY 1");

    // Every other month, a carrier takes one of two names, so that some come to share a group.
    for (int month = 0; month <= 12; ++month) {
        INFO("month " << month);
        db.exec(R"(
            INSERT INTO flights SELECT * FROM feed
            WHERE reported_at >= date '2013-01-01' + $1::int * interval '1 month'
              AND reported_at < date '2013-02-01' + $1::int * interval '1 month')",
                {month});
        if (month % 2 == 0) {
            db.exec("UPDATE airlines SET name = 'Merged ' || $1::int % 4 WHERE carrier = $2",
                    {month, carriers.at(month)});
        }
        db.exec("SELECT strata.refresh('carriers')");
        REQUIRE(db.value("SELECT scope FROM strata.builds ORDER BY started_at DESC LIMIT 1") !=
                "whole");
        REQUIRE(db.rows("TABLE carriers ORDER BY 1") == db.rows(query + " ORDER BY 1"));
    }
    CHECK(db.number("SELECT sum(flights) FROM carriers") == 336776);
}
