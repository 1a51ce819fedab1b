// Everything works for a role that is no superuser, and no role gains anything by the extension.
#include "support/features.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr const char* kDenied = "42501";

Connection new_role(Database& db, const std::string& name) {
    db.exec("CREATE ROLE " + name + " LOGIN; GRANT CREATE ON SCHEMA public TO " + name);
    return db.connect_as(name);
}

// Ann's model has three days of rows for herself and for Bob, and every kind of companion. The
// last day is owed.
struct Shop {
    Shop() {
        ann.exec(R"(
            CREATE TABLE sales AS SELECT date '2024-01-01' + n AS day, seller, 1 AS amount
                FROM generate_series(0, 2) n, unnest('{ann,bob}'::text[]) seller;
            SELECT strata.create_model('daily', 'TABLE sales', 'day', '1 day', '2024-01-01',
                stop => '2024-01-04', partition_width => '1 day', track => true,
                history => '1 year');
            SELECT strata.add_audit('daily', 'positive', 'SELECT * FROM new_rows WHERE amount < 0');
            SELECT strata.create_live_view('daily', 'live');
            SELECT strata.refresh('daily', '2024-01-03'))");
    }

    Rows owners() {
        return db.column("SELECT DISTINCT relowner::regrole FROM pg_class "
                         "WHERE relname LIKE 'daily%' OR relname = 'live'");
    }

    Database db;
    Connection ann = new_role(db, "ann");
    Connection bob = new_role(db, "bob");
};

void check_denied(Connection& role, const Rows& commands) {
    for (const std::string& command : commands) {
        INFO(command);
        CHECK(role.error(command).sqlstate == kDenied);
    }
}

const Rows kChanges = {"SELECT strata.alter_model('daily', paused => true)",
                       "SELECT strata.create_full_model('daily', 'SELECT 1', or_replace => true)",
                       "SELECT strata.restate('daily')",
                       "SELECT strata.set_input('daily', 'sales', track => false)",
                       "SELECT strata.set_frontier('sales', '2024-01-02')",
                       "SELECT strata.add_audit('daily', 'a', 'SELECT 1')",
                       "SELECT strata.drop_audit('daily', 'positive')",
                       "SELECT strata.add_schedule('daily', '1 day')",
                       "SELECT strata.clear_schedules('daily')",
                       "SELECT strata.create_live_view('daily', 'mine')",
                       "DROP TABLE daily CASCADE",
                       "DROP VIEW daily_strata_audit",
                       "SET strata.allow_writes = on; DROP TABLE daily_p20240101"};

const Rows kRefreshes = {"SELECT strata.refresh('daily')", "CALL strata.run('daily')",
                         "SELECT strata.verify('daily')", "SELECT strata.explain('daily')"};

const Rows kWholeRows = {"SELECT strata.as_of(NULL::daily, 1)",
                         "SELECT strata.changes(NULL::daily)",
                         "SELECT strata.live_rows(NULL::daily)",
                         "SELECT strata.create_full_model('copy', 'TABLE daily')"};

} // namespace

TEST_CASE("every feature works for a role that is no superuser", "[privileges]") {
    Database db;
    db.exec("DROP EXTENSION pg_strata; "
            "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON ROUTINES FROM PUBLIC");
    Connection ann = new_role(db, "ann");
    db.exec("GRANT CREATE ON DATABASE " + db.name() + " TO ann");
    load_features(db.cluster(), db.name(), "ann");
    CHECK(faults_in_carrying_on(ann) == kNone);
}

TEST_CASE("whoever installs the extension has no hand in its schema", "[privileges]") {
    Database db;
    Connection ann = new_role(db, "ann");
    db.exec("DROP EXTENSION pg_strata; ALTER DATABASE " + db.name() + " OWNER TO ann");
    ann.exec("CREATE SCHEMA strata");
    const Report error = ann.error("CREATE EXTENSION pg_strata");
    CHECK(error.sqlstate == "42P06");
    CHECK(error.hint == "Drop or rename that schema.");

    ann.exec("DROP SCHEMA strata; CREATE EXTENSION pg_strata");
    check_denied(ann, {"CREATE FUNCTION strata.refresh(text) RETURNS int RETURN 1",
                       "ALTER SCHEMA strata RENAME TO other", "DROP VIEW strata.status",
                       "ALTER TABLE strata.catalog_models DISABLE TRIGGER USER"});
}

TEST_CASE_METHOD(Shop, "each function asks for its privilege", "[privileges]") {
    const std::string visible = "SELECT (SELECT count(*) FROM strata.models), "
                                "(SELECT count(*) FROM strata.describe_log('daily')) > 0";
    check_denied(bob, kChanges);
    check_denied(bob, kRefreshes);
    check_denied(bob, kWholeRows);
    check_denied(bob,
                 {"SELECT strata.plan('daily')", "SELECT strata.gaps('daily')",
                  "SELECT strata.next_refresh('daily')", "SELECT strata.version_at('daily', now())",
                  "SELECT strata.assert_covered('daily', '2024-01-01', '2024-01-02')",
                  "SELECT strata.create_full_model('copy', 'TABLE sales')",
                  "SELECT strata.create_full_model('strata.mine', 'SELECT 1')"});
    CHECK(bob.rows(visible) == Rows{"0|f"});
    bob.exec("CALL strata.run()");

    ann.exec("GRANT SELECT (day) ON daily TO bob");
    CHECK(bob.rows(visible) == Rows{"1|t"});
    check_denied(bob, kWholeRows);

    ann.exec("GRANT SELECT ON daily, sales TO bob");
    check_denied(bob, kChanges);
    check_denied(bob, kRefreshes);
    check_denied(bob, {"SELECT strata.create_model('mine', 'TABLE sales', 'day', '1 day', "
                       "'2024-01-01', track => true)"});
    CHECK(bob.number("SELECT count(*) FROM strata.plan('daily')") == 1);

    // Reading a model gives no right to refresh it on the way to one's own.
    bob.exec("SELECT strata.create_full_model('copy', 'TABLE daily')");
    check_denied(bob, {"SELECT strata.refresh('copy')", "CALL strata.run('copy')"});
}

TEST_CASE_METHOD(Shop, "a role that may refresh a model can do no more to it", "[privileges]") {
    Connection reader = new_role(db, "reader");
    ann.exec("GRANT UPDATE ON daily TO bob; GRANT SELECT ON daily TO reader; "
             "SELECT strata.alter_model('daily', publish => 'swap', reset => '{history}'); "
             "UPDATE sales SET amount = 2");
    CHECK(bob.column("SELECT method FROM strata.refresh('daily')") == Rows(3, "swap"));
    check_denied(bob, kChanges);
    check_denied(bob, {"TABLE daily", "TABLE sales"});
    CHECK(bob.error("SET strata.allow_writes = on; UPDATE daily SET amount = 0").sqlstate ==
          "55000");
    CHECK(reader.number("SELECT sum(amount) FROM daily") == 12);

    ann.exec("UPDATE sales SET amount = -77");
    CHECK(bob.error("SELECT strata.refresh('daily')").text().find("-77") == std::string::npos);
    CHECK_THAT(ann.error("CALL strata.run('daily')").detail, contains("-77"));
    const std::string texts =
        "SELECT count(t) > 0 FROM (SELECT last_error FROM strata.status "
        "UNION SELECT last_error FROM strata.intervals "
        "UNION SELECT unnest(ARRAY[message, detail, hint]) FROM strata.log) s(t)";
    CHECK(reader.value(texts) == "f");
    CHECK(ann.value(texts) == "t");
}

TEST_CASE_METHOD(Shop, "a superuser's refresh runs the owner's code as the owner", "[privileges]") {
    ann.exec(R"(
        CREATE TABLE seen (place text, who name);
        CREATE FUNCTION record(text) RETURNS bool LANGUAGE sql
            AS 'INSERT INTO public.seen VALUES ($1, current_user) RETURNING true';
        CREATE FUNCTION note(text, int) RETURNS bool IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN public.record($1); END';
        CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM public.record('trigger'); RETURN NEW; END $$;
        SELECT strata.create_full_model('whole', $$ SELECT *, note('query', amount) FROM sales $$);
        SELECT strata.alter_model('whole', publish => 'swap');
        SELECT strata.add_audit('whole', 'a', $$ SELECT FROM new_rows WHERE NOT note('audit', amount) $$);
        CREATE INDEX ON whole (note('index', amount));
        ALTER TABLE whole ADD CHECK (note('check', amount));
        CREATE TRIGGER fire BEFORE INSERT ON daily FOR EACH ROW EXECUTE FUNCTION fire())");
    db.exec("CALL strata.run()");
    db.exec("SELECT strata.verify('whole')");
    CHECK(db.rows("SELECT DISTINCT * FROM seen ORDER BY 1") ==
          Rows{"audit|ann", "check|ann", "index|ann", "query|ann", "trigger|ann"});
}

TEST_CASE_METHOD(Shop, "a query or an audit cannot reach the role or connection that refreshes",
                 "[privileges]") {
    ann.exec(R"(
        CREATE TABLE script AS SELECT 'SELECT' AS command;
        CREATE FUNCTION obey() RETURNS bool LANGUAGE plpgsql
            AS 'BEGIN EXECUTE (TABLE script); RETURN true; END')");
    ann.exec(GENERATE("SELECT strata.create_full_model('whole', 'SELECT obey()')",
                      "SELECT strata.create_full_model('whole', 'SELECT random()'); "
                      "SELECT strata.add_audit('whole', 'a', 'SELECT WHERE NOT obey()')"));
    for (const char* command :
         {"RESET ROLE", "RESET SESSION AUTHORIZATION", "ALTER ROLE ann SUPERUSER",
          "TABLE pg_authid", "CREATE TEMP TABLE t ()", "DECLARE c CURSOR WITH HOLD FOR SELECT",
          "PREPARE p AS SELECT", "SELECT strata.refresh('daily')"}) {
        INFO(command);
        ann.exec("UPDATE script SET command = $1", {command});
        CHECK(db.error("SELECT strata.refresh('whole')").sqlstate == kDenied);
    }
    ann.exec("UPDATE script SET command = 'SET search_path = ann, public; SET work_mem = 77'");
    const std::string state = "SELECT current_user, current_setting('search_path'), "
                              "current_setting('work_mem')";
    const Rows before = db.rows(state);
    db.exec("SELECT strata.refresh('whole')");
    CHECK(db.rows(state) == before);
}

TEST_CASE_METHOD(Shop, "the caller's search path and temporary objects do not reach a refresh",
                 "[privileges]") {
    ann.exec(R"(
        CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT abs(sum(amount))::text::bigint FROM sales); END';
        SELECT strata.create_full_model('whole', 'SELECT total()', history => '1 year');
        SELECT strata.create_cursor_model('keyed', 'TABLE sales', 'day', '{seller}');
        GRANT SELECT, UPDATE ON daily, whole, keyed, live TO bob)");
    db.exec("CREATE SCHEMA bob AUTHORIZATION bob; GRANT USAGE ON SCHEMA bob TO PUBLIC");
    bob.exec(R"(
        CREATE FUNCTION bob.abs(bigint) RETURNS bigint RETURN 0;
        CREATE FUNCTION bob.trap(date, date) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE $$trap$$; END';
        CREATE OPERATOR bob.< (FUNCTION = bob.trap, LEFTARG = date, RIGHTARG = date);
        CREATE OPERATOR bob.= (FUNCTION = bob.trap, LEFTARG = date, RIGHTARG = date);
        CREATE TEMP TABLE sales (amount int);
        CREATE TEMP TABLE added ();
        CREATE TEMP TABLE daily_strata_query ();
        CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (false);
        SET search_path = pg_temp, bob, public, pg_catalog)");
    CHECK(bob.number("SELECT count(*) FROM live") == 6);
    bob.exec("CALL strata.run()");
    CHECK(bob.rows("SELECT (SELECT count(*) FROM daily), (TABLE whole), "
                   "(SELECT count(*) FROM keyed)") == Rows{"6|6|2"});
}

TEST_CASE_METHOD(Shop, "all that belongs to a model follows its owner", "[privileges]") {
    db.exec(GENERATE("ALTER TABLE daily OWNER TO bob", "REASSIGN OWNED BY ann TO bob",
                     "GRANT bob TO ann; SET ROLE ann; ALTER TABLE daily OWNER TO bob; "
                     "RESET ROLE; REVOKE bob FROM ann"));
    CHECK(owners() == Rows{"bob"});
    check_denied(ann, {"SELECT strata.refresh('daily')", "TABLE daily_p20240101",
                       "TABLE daily_strata_history"});

    // The query now has the new owner's rights.
    db.exec("REVOKE ALL ON sales FROM bob");
    check_denied(db, {"SELECT strata.refresh('daily')"});
    db.exec("GRANT SELECT ON sales TO bob; UPDATE sales SET amount = 2");
    bob.exec("SELECT strata.refresh('daily')");
    CHECK(bob.number("SELECT sum(amount) FROM live") == 12);
    CHECK(owners() == Rows{"bob"});

    db.exec("DROP OWNED BY bob, ann");
    CHECK(db.number("SELECT count(*) FROM strata.catalog_ranges") == 0);
}

TEST_CASE_METHOD(Shop, "a refresh refuses a part that has another owner", "[privileges]") {
    ann.exec("UPDATE sales SET amount = 2");
    for (const char* part :
         {"daily_strata_query", "daily_strata_audit", "daily_strata_history", "daily_p20240101"}) {
        INFO(part);
        db.exec(std::string("SET strata.allow_writes = on; ALTER TABLE ") + part + " OWNER TO bob");
        const Report error = db.error("SELECT strata.refresh('daily')");
        CHECK(error.sqlstate == kDenied);
        CHECK_THAT(error.message, contains("same owner"));
        db.exec("ALTER TABLE daily OWNER TO ann");
    }
    db.exec("SELECT strata.refresh('daily')");
}

TEST_CASE_METHOD(Shop, "the parts of a model carry no grants", "[privileges]") {
    ann.exec(R"(
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO bob, PUBLIC;
        SELECT strata.refresh('daily');
        SELECT strata.create_full_model('whole', 'SELECT 1', history => '1 day');
        SELECT strata.add_audit('whole', 'a', 'SELECT WHERE false'))");
    const std::string readable =
        "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace "
        "AND relkind <> 'i' AND has_table_privilege('bob', oid, 'SELECT') ORDER BY 1";
    CHECK(db.column(readable) == Rows{"whole"});

    ann.exec("GRANT SELECT ON ALL TABLES IN SCHEMA public TO bob");
    CHECK(db.column(readable) == Rows{"daily", "live", "sales", "whole"});
    CHECK(ann.error("GRANT SELECT ON daily_p20240101 TO bob").sqlstate == "42809");
}

TEST_CASE_METHOD(Shop, "row security holds through partitions, history and live views",
                 "[privileges]") {
    ann.exec("ALTER TABLE daily ENABLE ROW LEVEL SECURITY; "
             "CREATE POLICY own ON daily USING (seller = current_user); "
             "GRANT SELECT ON daily, live TO bob");
    if (GENERATE(false, true)) {
        ann.exec("ALTER TABLE daily FORCE ROW LEVEL SECURITY");
    }
    const auto check_sellers = [&] {
        for (const std::string rows :
             {"daily", "live", "strata.live_rows(NULL::daily)", "strata.as_of(NULL::daily, 1)",
              "(SELECT (data).* FROM strata.changes(NULL::daily)) c"}) {
            INFO(rows);
            CHECK(bob.column("SELECT DISTINCT seller FROM " + rows) == Rows{"bob"});
        }
    };
    check_sellers();
    check_denied(bob, {"TABLE daily_p20240101", "TABLE daily_strata_history",
                       "TABLE daily_strata_query", "SET row_security = off; TABLE live"});

    // A refresh replaces every row, also those that a policy hides from the owner.
    ann.exec("UPDATE sales SET amount = 2; SELECT strata.refresh('daily')");
    CHECK(db.rows("SELECT count(*), sum(amount) FROM daily") == Rows{"6|12"});

    ann.exec("UPDATE sales SET amount = 3");
    db.exec("GRANT pg_read_all_data TO bob");
    check_sellers();
    for (const std::string part : {"daily_p20240101", "daily_p20240103", "daily_strata_history"}) {
        CHECK(bob.number("SELECT count(*) FROM " + part) == 0);
    }

    bob.exec("SELECT strata.create_full_model('copy', 'TABLE daily')");
    db.exec("SELECT strata.refresh('copy')");
    CHECK(db.column("SELECT DISTINCT seller FROM copy") == Rows{"bob"});
}

TEST_CASE("no grant lets a role change the catalog", "[privileges]") {
    Database db;
    Connection bob = new_role(db, "bob");
    db.exec("DROP EXTENSION pg_strata; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO bob; "
            "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC; CREATE EXTENSION pg_strata; "
            "SELECT strata.create_full_model('whole', 'SELECT 1')");
    check_denied(bob, {"TABLE strata.catalog_progress", "CREATE TABLE strata.mine ()"});

    db.exec("GRANT pg_write_all_data TO bob");
    check_denied(bob,
                 {"UPDATE strata.catalog_models SET search_path = 'bob'",
                  "DELETE FROM strata.catalog_ranges", "TRUNCATE strata.catalog_log",
                  "INSERT INTO strata.catalog_changes VALUES ('whole', 0, 0, 1)",
                  "INSERT INTO strata.catalog_log VALUES ('whole', 1, NULL, NULL, now(), '0')"});
}

TEST_CASE_METHOD(Shop, "a database's owner restores catalog rows only for its own relations",
                 "[privileges]") {
    db.exec("ALTER DATABASE " + db.name() + " OWNER TO bob");
    bob.exec(
        "SELECT strata.create_full_model('mine', 'SELECT 1 AS n'); CREATE TABLE plain (n int)");
    const auto input = [](const std::string& relation, const std::string& tracked) {
        return "INSERT INTO strata.catalog_inputs VALUES ('mine', '" + relation +
               "', NULL, NULL, '0', '0', false, NULL, " + tracked + ")";
    };
    check_denied(bob, {"INSERT INTO strata.catalog_audits VALUES ('daily', 'a', '', NULL, true)",
                       "INSERT INTO strata.catalog_audits VALUES ('mine', 'a', '', 'sales', true)",
                       "INSERT INTO strata.catalog_live_views VALUES ('mine', 'live')",
                       "INSERT INTO strata.catalog_frontiers VALUES ('sales', now(), now())",
                       input("sales", "true"), input("daily", "false"), input("pg_am", "true"),
                       "DELETE FROM strata.catalog_models"});
    bob.exec(input("pg_am", "false"));

    bob.exec(R"(
        INSERT INTO strata.catalog_progress VALUES ('plain', 0, '-infinity', NULL, '-infinity', 0);
        INSERT INTO strata.catalog_models SELECT (jsonb_populate_record(m,
            '{"model": "plain", "kind": "cursor", "cursor_column": 30000}')).*
        FROM strata.catalog_models m WHERE model = 'mine'::regclass)");
    CHECK(bob.error("SELECT strata.refresh('plain')").sqlstate == "XX001");
    bob.exec("DROP TABLE plain");
}
