// Full models beside their readers.
#include "support/harness.h"

using namespace strata::test;

namespace {

const std::string kContent = "SELECT count(*), min(edition), max(edition) FROM copy";
const std::string kRefresh = "SELECT method FROM strata.refresh('copy')";
const Rows kOld = {"1000|1|1"};
const Rows kNew = {"1000|2|2"};

// A model that holds edition 1 of a source that is at edition 2. Its query stops half way while
// advisory lock 1 is held.
void create_stale_copy(Connection& db, const std::string& publish) {
    db.exec(
        "CREATE TABLE source AS SELECT n, 1 AS edition FROM generate_series(1, 1000) n;"
        "CREATE FUNCTION gate() RETURNS bool LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END';"
        "SELECT strata.create_full_model('copy', 'SELECT * FROM source WHERE n <> 500 OR gate()');"
        "CREATE INDEX ON copy (n)");
    db.exec("SELECT strata.alter_model('copy', publish => $1)", {publish});
    db.exec(kRefresh);
    db.exec("UPDATE source SET edition = 2");
}

// A reader that fails rather than wait for a lock.
Connection impatient_reader(const Connection& db) {
    Connection reader = db.connect();
    reader.exec("SET lock_timeout = 1");
    return reader;
}

} // namespace

TEST_CASE("an old snapshot sees a full model whole", "[full]") {
    const std::string publish = GENERATE("swap", "rows");
    const std::string level = GENERATE("REPEATABLE READ", "SERIALIZABLE");
    CAPTURE(publish, level);
    Database db;
    create_stale_copy(db, publish);
    Connection reader = db.connect();
    reader.exec("BEGIN ISOLATION LEVEL " + level + "; SELECT 1");

    CHECK(db.value(kRefresh) == publish);
    CHECK(reader.rows(kContent) == (publish == "swap" ? kNew : kOld));
    reader.exec("SET enable_seqscan = off");
    CHECK(reader.number("SELECT count(*) FROM copy WHERE n > 0") == 1000);
}

TEST_CASE("an open reader neither holds up a full model nor has others queue", "[full]") {
    Database db;
    create_stale_copy(db, "swap");
    Connection open = db.connect();
    open.exec("BEGIN ISOLATION LEVEL REPEATABLE READ");
    CHECK(open.rows(kContent) == kOld);

    Connection reader = impatient_reader(db);
    db.send(kRefresh);
    while (db.busy()) {
        const Rows seen = reader.rows(kContent);
        REQUIRE((seen == kOld || seen == kNew));
    }
    CHECK(db.wait().value() == "rows");
    CHECK(reader.rows(kContent) == kNew);
    CHECK(open.rows(kContent) == kOld);
}

TEST_CASE("a full model is readable while its query runs, and after that is cancelled", "[full]") {
    const std::string publish = GENERATE("swap", "rows");
    Database db;
    create_stale_copy(db, publish);
    Connection reader = impatient_reader(db);
    reader.exec("SELECT pg_advisory_lock(1)");

    db.send(kRefresh);
    db.wait_until_blocked();
    CHECK(reader.rows(kContent) == kOld);
    db.cancel();
    CHECK(db.wait_error().sqlstate == "57014");
    CHECK(reader.rows(kContent) == kOld);

    reader.exec("SELECT pg_advisory_unlock(1)");
    CHECK(db.value(kRefresh) == publish);
    CHECK(reader.rows(kContent) == kNew);
}
