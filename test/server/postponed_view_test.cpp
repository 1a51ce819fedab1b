// A dump keeps all that is known of a materialized view, even if pg_dump creates the view last.
#include "support/harness.h"

using namespace strata::test;

namespace {

// "prices" groups by a primary key, which a dump adds after the data. "rates" needs nothing.
constexpr const char* kModels = R"(
    CREATE TABLE items (id int PRIMARY KEY, day date, price int);
    INSERT INTO items VALUES (1, '2024-01-01', 10), (2, '2024-01-02', 20), (3, '2024-01-03', 30);
    CREATE MATERIALIZED VIEW prices AS SELECT id, day, price FROM items GROUP BY id;
    CREATE MATERIALIZED VIEW rates AS SELECT 2 AS rate;
    CREATE VIEW by_item AS SELECT id, day, price FROM items GROUP BY id;
    SELECT strata.create_model(name, query, 'day', '1 day', '2024-01-01', stop => '2024-01-04',
                               track => true)
    FROM (VALUES ('priced', 'SELECT day, price * rate AS price FROM prices, rates'),
                 ('plain', 'SELECT day, price FROM items'),
                 ('viewed', 'SELECT day, price FROM by_item')) AS models(name, query);
    SELECT strata.set_input('priced', 'prices', 'day', before => '1 hour');
    SELECT strata.refresh(model) FROM strata.models;
    SELECT strata.set_frontier('prices', since => '2024-01-02');
    SELECT strata.set_frontier('items', upper => '2024-02-01'))";

constexpr const char* kInputs = "SELECT * FROM strata.inputs ORDER BY model::text, input::text";
constexpr const char* kIntervals = "SELECT * FROM strata.intervals ORDER BY model::text, period";

} // namespace

TEST_CASE("a dump keeps the inputs of a model that reads a postponed view", "[backup]") {
    Database source;
    Database copy;
    Cluster& cluster = source.cluster();
    const std::string role = "keeper_of_" + source.name();
    source.exec("CREATE ROLE " + role + " LOGIN");
    for (Database* db : {&source, &copy}) {
        db->exec("DROP EXTENSION pg_strata; ALTER DATABASE " + db->name() + " OWNER TO " + role);
    }
    source.exec("SET ROLE " + role + "; CREATE EXTENSION pg_strata");
    source.exec(kModels);

    const std::string archive = cluster.path(source.name() + ".dump");
    const std::string user = "--username=" + role;
    SECTION("as a script") {
        const std::string rows = GENERATE("--no-sync", "--column-inserts");
        const std::string script = cluster.run({"pg_dump", user, rows, source.name()});
        const std::string output =
            cluster.run({"psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", user, copy.name()}, script);
        CHECK(output.find("WARNING") == std::string::npos);
    }
    SECTION("in parallel") {
        cluster.run({"pg_dump", user, "-Fc", "--no-sync", "--file", archive, source.name()});
        CHECK(cluster.run({"pg_restore", user, "--jobs=4", "-d", copy.name(), archive}).empty());
    }

    // A restore refreshes the materialized views, which may change their rows.
    source.exec("REFRESH MATERIALIZED VIEW prices; REFRESH MATERIALIZED VIEW rates");
    CHECK(copy.rows(kInputs) == source.rows(kInputs));
    CHECK(copy.rows(kIntervals) == source.rows(kIntervals));
    CHECK(copy.rows("TABLE strata.catalog_postponed").empty());

    copy.exec("UPDATE items SET price = 11 WHERE id = 1; SELECT strata.refresh('viewed')");
    CHECK(copy.rows("SELECT sum(price) FROM viewed") == copy.rows("SELECT 61"));
}

TEST_CASE("a postponed row gives no power over another role's view", "[backup]") {
    Database db;
    const std::string role = "keeper_of_" + db.name();
    db.exec("CREATE ROLE " + role + "; ALTER DATABASE " + db.name() + " OWNER TO " + role);
    db.exec("SET ROLE " + role + R"(;
        INSERT INTO strata.catalog_postponed
            VALUES ('catalog_frontiers', '(public.late,2024-01-01,infinity)', 'public.late', 10);
        RESET ROLE;
        SELECT set_config('search_path', '', false);
        SET row_security = off; SET check_function_bodies = off;
        CREATE MATERIALIZED VIEW public.late AS SELECT 1)");
    CHECK(db.rows("TABLE strata.catalog_frontiers").empty());
    CHECK(db.rows("TABLE strata.catalog_postponed").empty());
}
