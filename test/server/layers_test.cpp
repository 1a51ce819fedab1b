// Layers are a cache: whatever loses them costs one whole build, and never a row.
#include "support/features.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr const char* kTopShops =
    "SELECT shop, sum(units) FROM sales GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3";

void create_layered_model(Connection& db) {
    db.exec(R"(CREATE ROLE seller LOGIN; GRANT CREATE ON SCHEMA public TO seller; SET ROLE seller;
        CREATE TABLE sales (shop int, units int);
        INSERT INTO sales SELECT n % 50, n FROM generate_series(1, 40000) n; ANALYZE sales)");
    db.exec("CALL strata.materialize('best', " + quote_literal(kTopShops) + ")");
    db.exec("RESET ROLE");
    REQUIRE(db.column("SELECT rows FROM strata.layers") == Rows{"50"});
}

// Each sale puts another shop at the top.
std::string scope_of_sale(Connection& db) {
    db.exec("INSERT INTO sales SELECT count(*) % 50, 1000000 + count(*) FROM sales");
    db.exec("SELECT strata.refresh('best')");
    CHECK(db.rows("SELECT * FROM best ORDER BY 2 DESC, 1") == db.rows(kTopShops));
    CHECK(db.column("SELECT message FROM strata.log WHERE message IS NOT NULL") == kNone);
    return db.value("SELECT scope FROM strata.builds ORDER BY started_at DESC LIMIT 1");
}

void check_layer_returns(Connection& db) {
    scope_of_sale(db);
    CHECK(scope_of_sale(db) == "delta");
    CHECK(db.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'strata_parts'") == 1);
}

} // namespace

TEST_CASE("layers are filled again after a crash and after a promotion", "[layers]") {
    Cluster primary;
    Database db(primary);
    create_layered_model(db);
    CHECK(scope_of_sale(db) == "delta");

    primary.crash();
    primary.start();
    db.reconnect();
    CHECK(db.number("SELECT count(*) FROM strata.layers") == 0);
    check_layer_returns(db);

    Cluster standby({.standby_of = &primary});
    db.exec("INSERT INTO sales VALUES (3, 9000000)");
    standby.catch_up_with(primary);
    Connection copy = standby.connect(db.name());
    CHECK(copy.number("SELECT count(*) FROM strata.layers") == 0);
    CHECK(copy.number("SELECT count(*) FROM strata.advise('best')") > 0);
    standby.promote();
    check_layer_returns(copy);
}

TEST_CASE("no dump and no publication has a layer", "[layers]") {
    Database db;
    create_layered_model(db);
    db.exec("CREATE ROLE backup LOGIN IN ROLE pg_read_all_data");
    db.exec("SET client_min_messages = error; CREATE PUBLICATION everything FOR ALL TABLES");
    CHECK(db.number("SELECT count(*) FROM pg_publication_tables "
                    "WHERE schemaname = 'strata_parts'") == 0);
    db.exec("DROP PUBLICATION everything");

    const std::string dump = db.cluster().run({"pg_dump", "--username", "backup", db.name()});
    CHECK(dump.find("layer_") == std::string::npos);
    Database copy;
    copy.exec("DROP EXTENSION pg_strata");
    db.cluster().run({"psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", copy.name()}, dump);
    check_layer_returns(copy);

    copy.exec("SET client_min_messages = warning; DROP EXTENSION pg_strata CASCADE");
    CHECK(copy.number("SELECT count(*) FROM pg_class WHERE relname LIKE 'layer%'") == 0);
}

TEST_CASE("a model with layers survives pg_upgrade", "[layers]") {
    SKIP_WITHOUT_OLD_SERVER();
    Cluster old({.bindir = old_bindir()});
    Database source(old);
    create_layered_model(source);
    source.exec("INSERT INTO sales VALUES (3, 9000000)");
    source.close();

    Cluster cluster;
    cluster.upgrade_from(old);
    Connection db = cluster.connect(source.name());
    CHECK(cluster.run({"pg_dump", source.name()}).find("layer_") == std::string::npos);
    check_layer_returns(db);
    db.exec("DROP TABLE best");
    CHECK(db.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'strata_parts'") == 0);
}
