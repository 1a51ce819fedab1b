// ALTER EXTENSION UPDATE from each release, and the releases' dumps.
#include <algorithm>
#include <array>
#include <iterator>

#include "support/features.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr const char* kUpdate = "ALTER EXTENSION pg_strata UPDATE;";

// The queries below describe the extension without naming any of its objects, so that they cover
// whatever a script adds.

// What users' code and dumps depend on. A relation's columns are one row, so that one more column
// makes a different row.
constexpr std::array kInterface = {
    R"(SELECT proname, prokind, pg_get_function_arguments(oid), pg_get_function_result(oid)
       FROM pg_proc WHERE pronamespace = 'strata'::regnamespace)",
    R"(SELECT relname, relkind,
              array_agg((attname, format_type(atttypid, atttypmod), attnotnull) ORDER BY attnum)
       FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
       WHERE relnamespace = 'strata'::regnamespace AND relkind <> 'i' GROUP BY 1, 2)"};

constexpr std::array kDefinitions = {
    "SELECT extversion, extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_strata'",
    R"(SELECT 'member', pg_describe_object(classid, objid, objsubid)
       FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
       WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e' AND extname = 'pg_strata')",
    R"(SELECT 'in the schema', pg_describe_object(classid, objid, objsubid) FROM pg_depend
       WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'strata'::regnamespace
         AND classid <> 'pg_default_acl'::regclass)",
    R"(SELECT identity, description FROM pg_description, pg_identify_object(classoid, objoid, objsubid)
       WHERE objoid >= 16384 AND (schema = 'strata' OR identity ~ '^(pg_)?strata'))",
    R"(SELECT 'dumped', unnest(extconfig)::regclass, unnest(extcondition)
       FROM pg_extension WHERE extname = 'pg_strata')",
    R"(SELECT pg_get_functiondef(oid), proowner::regrole
       FROM pg_proc WHERE pronamespace = 'strata'::regnamespace AND prokind <> 'a')",
    R"(SELECT relname, relowner::regrole, relpersistence, relreplident, relrowsecurity, reloptions,
              pg_get_viewdef(oid), pg_get_indexdef(oid)
       FROM pg_class WHERE relnamespace = 'strata'::regnamespace)",
    R"(SELECT relname, adnum, pg_get_expr(adbin, adrelid)
       FROM pg_attrdef JOIN pg_class c ON c.oid = adrelid
       WHERE relnamespace = 'strata'::regnamespace)",
    R"(SELECT conname, pg_get_constraintdef(oid)
       FROM pg_constraint WHERE connamespace = 'strata'::regnamespace)",
    R"(SELECT pg_get_triggerdef(t.oid), tgenabled
       FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
       WHERE relnamespace = 'strata'::regnamespace AND NOT tgisinternal)",
    "SELECT evtname, evtevent, evtfoid::regproc, evtenabled, evttags FROM pg_event_trigger"};

// A NULL list of privileges stands for the default one, so both are spelled out.
constexpr std::array kPrivileges = {R"(
    SELECT object, grantee::regrole, privilege_type, is_grantable
    FROM (SELECT nspname::text, coalesce(nspacl, acldefault('n', nspowner))
          FROM pg_namespace WHERE nspname = 'strata'
          UNION ALL
          SELECT oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner))
          FROM pg_proc WHERE pronamespace = 'strata'::regnamespace
          UNION ALL
          SELECT oid::regclass::text, coalesce(relacl,
                     acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
          FROM pg_class WHERE relnamespace = 'strata'::regnamespace AND relkind <> 'i'
          UNION ALL
          SELECT relname || '.' || attname, attacl
          FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
          WHERE relnamespace = 'strata'::regnamespace) AS o(object, acl), aclexplode(acl))"};

// The rows of all the queries, sorted.
Rows describe(Connection& db, const auto&... lists) {
    Rows all;
    const auto add = [&](const auto& queries) {
        for (const char* query : queries) {
            std::ranges::copy(db.rows(query), std::back_inserter(all));
        }
    };
    (add(lists), ...);
    std::ranges::sort(all);
    return all;
}

Rows describe_extension(Connection& db) {
    return describe(db, kInterface, kDefinitions, kPrivileges);
}

// The rows of "wanted" that "actual" lacks. Both are sorted.
Rows missing_from(const Rows& actual, const Rows& wanted) {
    Rows missing;
    std::ranges::set_difference(wanted, actual, std::back_inserter(missing));
    return missing;
}

std::string version_of(Connection& db) {
    return db.value("SELECT extversion FROM pg_extension WHERE extname = 'pg_strata'");
}

std::string newest_version(Connection& db) {
    return db.value("SELECT default_version FROM pg_available_extensions WHERE name = 'pg_strata'");
}

std::string create_version(const std::string& release) {
    return "CREATE EXTENSION pg_strata VERSION '" + release + "';";
}

// test/stored/features*.sql, as the library of a release left them.
std::string stored_database(const std::string& release) {
    return read_file(repository_path("test/stored/" + release + ".sql"));
}

std::string set_event_triggers(const std::string& state) {
    return "SELECT format('ALTER EVENT TRIGGER %I " + state +
           "', evtname) FROM pg_event_trigger \\gexec\n";
}

// Run after a dump was loaded with no trigger firing, this does what the release's library did.
constexpr const char* kAdmitPostponedRows = R"(
    SELECT format('INSERT INTO strata.%1$I SELECT (%2$L::strata.%1$I).*', catalog, content)
    FROM strata.catalog_postponed \gexec
    DELETE FROM strata.catalog_postponed;)";

struct EmptyDatabase : Database {
    EmptyDatabase() { exec("DROP EXTENSION pg_strata"); }

    std::string run_script(const std::string& script, const std::string& role = "postgres") const {
        return cluster().run({"psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", "-U", role, name()},
                             script);
    }
    std::string dump() const { return cluster().run({"pg_dump", name()}); }

    // Makes the stored database as it was under its release, without the help of this library.
    void load_release(const std::string& release) const {
        run_script(create_version(release) + "SET session_replication_role = replica;" +
                   set_event_triggers("DISABLE") + stored_database(release) +
                   (release == "0.1.0" ? "" : kAdmitPostponedRows) +
                   set_event_triggers("ENABLE ALWAYS"));
    }
};

Rows owed_days(Connection& db) {
    return db.column("SELECT to_char(lower(period), 'MM-DD') FROM strata.intervals "
                     "WHERE model = 'daily'::regclass AND state NOT IN ('built', 'sealed') "
                     "AND lower(period) < '2024-01-12' ORDER BY 1");
}

void check_daily(Connection& db) {
    db.exec("SELECT strata.refresh('daily', until => '2024-01-14')");
    CHECK(db.rows("SELECT * FROM daily WHERE day >= '2024-01-01' ORDER BY 1, 2") ==
          db.rows("SELECT date_trunc('day', at), region, sum(amount) FROM named_orders "
                  "WHERE at >= '2024-01-01' GROUP BY 1, 2 ORDER BY 1, 2"));
}

void add_order(Connection& db, const std::string& day) {
    db.exec("INSERT INTO orders (at, region, amount) VALUES ($1, 1, 1)", {"2024-" + day});
}

void check_needs_update(Connection& db, const std::string& statement) {
    INFO(statement);
    const Report error = db.error(statement);
    CHECK(error.sqlstate == "55000");
    CHECK(error.hint.starts_with("Run ALTER EXTENSION pg_strata UPDATE."));
}

} // namespace

TEST_CASE("an updated database equals a fresh one", "[upgrade]") {
    const std::string release = GENERATE("0.1.0", "0.2.0");
    const std::string create_old = create_version(release);
    Database fresh;
    const Rows wanted = describe_extension(fresh);

    EmptyDatabase db;
    db.exec("CREATE ROLE keeper LOGIN; CREATE ROLE bystander");
    const std::string default_privileges = R"(
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, bystander;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO PUBLIC, bystander;
        ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;)";

    SECTION("with models of every kind") {
        db.load_release(release);
        db.exec(kUpdate);
    }
    SECTION("under default privileges that are older than the extension") {
        db.exec(default_privileges + create_old);
        db.exec(kUpdate);
    }
    SECTION("under default privileges that are newer") {
        db.exec(create_old + default_privileges +
                "ALTER DEFAULT PRIVILEGES IN SCHEMA strata GRANT ALL ON TABLES TO keeper");
        db.exec(kUpdate);
    }
    SECTION("made in one step, under default privileges") {
        db.exec(default_privileges + "CREATE EXTENSION pg_strata");
    }
    SECTION("created and updated by an owner who is no superuser") {
        db.exec("ALTER DATABASE " + db.name() + " OWNER TO keeper");
        Connection keeper = db.connect_as("keeper");
        keeper.exec(create_old + default_privileges);
        keeper.exec(kUpdate);
    }
    const Rows actual = describe_extension(db);
    CHECK(missing_from(actual, wanted) == kNone);

    // Default privileges may add to those on a view, which cannot be written and checks its
    // reader's rights. They must not reach the catalog.
    Rows extra = missing_from(wanted, actual);
    for (const std::string& view :
         db.column("SELECT 'strata.' || viewname FROM pg_views WHERE schemaname = 'strata'")) {
        std::erase_if(extra, [&](const std::string& row) { return row.starts_with(view + "|"); });
    }
    CHECK(extra == kNone);
}

TEST_CASE("each catalog table is guarded", "[upgrade]") {
    Database db;

    // Nothing is restored into a table that is not dumped, so its guard refuses INSERT (bit 4) too.
    CHECK(db.rows(R"(
        SELECT DISTINCT
            ARRAY(SELECT (tgfoid::regproc, tgenabled, tgtype # CASE WHEN tgname = 'guard_catalog'
                      AND c.oid <> ALL (extconfig) THEN 4 ELSE 0 END) FROM pg_trigger
                  WHERE tgrelid = c.oid ORDER BY tgname)::text,
            has_table_privilege('public', c.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
        FROM pg_class c, pg_extension
        WHERE extname = 'pg_strata' AND relnamespace = 'strata'::regnamespace AND relkind = 'r')")
              .size() == 1);

    // The database's owner can dump and restore just the tables that a dump holds.
    CHECK(db.rows(R"(
        SELECT relname FROM pg_class c, pg_extension, unnest('{SELECT, INSERT}'::text[]) privilege
        WHERE extname = 'pg_strata' AND relnamespace = 'strata'::regnamespace AND relkind = 'r'
          AND has_table_privilege('pg_database_owner', c.oid, privilege)
              <> (c.oid = ANY (extconfig)))") == kNone);
}

TEST_CASE("what a release has documented keeps its arguments and its columns", "[upgrade]") {
    const std::string release = GENERATE("0.1.0", "0.2.0");
    const std::array interface = {
        R"(SELECT proname, prokind, pg_get_function_identity_arguments(oid),
                  pg_get_function_result(oid)
           FROM pg_proc WHERE pronamespace = 'strata'::regnamespace)",
        R"(SELECT relname, array_agg((attname, format_type(atttypid, atttypmod)) ORDER BY attnum)
           FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
           WHERE relnamespace = 'strata'::regnamespace AND relkind = 'v' GROUP BY 1)"};
    EmptyDatabase db;
    db.exec(create_version(release));
    const Rows released = describe(db, interface);
    REQUIRE(released.size() > 50);

    db.exec(kUpdate);
    REQUIRE(version_of(db) == newest_version(db));
    CHECK(missing_from(describe(db, interface), released) == kNone);
}

TEST_CASE("an update keeps what a restore does, and users' views", "[upgrade]") {
    const std::string release = GENERATE("0.1.0", "0.2.0");
    EmptyDatabase restored;
    restored.run_script(stored_database(release));

    EmptyDatabase db;
    db.load_release(release);
    db.exec(R"(
        CREATE VIEW my_status AS SELECT * FROM strata.status;
        CREATE VIEW my_plan AS SELECT p.* FROM strata.models m, strata.plan(m.model, '2024-01-14') p)");
    REQUIRE(version_of(db) == release);
    db.exec(kUpdate);

    CHECK(describe_features(db) == describe_features(restored));
    CHECK(owed_days(db) == Rows{"01-02", "01-05", "01-07"});
    CHECK(db.number("SELECT count(*) FROM my_status") ==
          db.number("SELECT count(*) FROM strata.models"));
    CHECK(db.number("SELECT count(DISTINCT reason) FROM my_plan") >= 3);
    CHECK(faults_in_carrying_on(db) == kNone);
}

TEST_CASE("before the update, writes and DDL go on and other calls are refused", "[upgrade]") {
    const std::string release = GENERATE("0.1.0", "0.2.0");
    EmptyDatabase db;
    db.load_release(release);

    for (const char* statement :
         {"SELECT strata.refresh('daily')", "CALL strata.run()", "TABLE strata.status",
          "TABLE daily_live", "SELECT strata.create_full_model('one', 'SELECT 1 AS n')",
          "DROP TABLE rolling", "DROP TABLE stock CASCADE", "ALTER TABLE orders RENAME at TO t"}) {
        check_needs_update(db, statement);
    }
    CHECK(db.error("DELETE FROM daily").sqlstate == "55000");
    CHECK(db.error("ALTER TABLE daily ADD extra integer").sqlstate == "42809");
    CHECK(db.number("SELECT count(*) FROM daily") == 30);
    CHECK(db.value("SELECT strata.bucket('1 day', '2024-01-03 12:00', 'UTC')::date") ==
          "2024-01-03");

    db.exec(R"(
        CREATE SCHEMA unrelated;
        CREATE TABLE unrelated.t (n integer PRIMARY KEY);
        CREATE VIEW unrelated.v AS TABLE unrelated.t;
        CREATE OR REPLACE VIEW unrelated.v AS SELECT n + 1 AS n FROM unrelated.t;
        CREATE FUNCTION unrelated.f() RETURNS integer RETURN 1;
        ALTER TABLE unrelated.t ADD note text, ENABLE ROW LEVEL SECURITY;
        ALTER TABLE unrelated.t RENAME note TO remark;
        GRANT SELECT ON ALL TABLES IN SCHEMA unrelated TO PUBLIC;
        DROP SCHEMA unrelated CASCADE;
        CREATE INDEX ON orders (region);
        ALTER TABLE orders ADD note text;
        CREATE TABLE orders_2025 PARTITION OF orders FOR VALUES FROM ('2025-01-01') TO (MAXVALUE))");
    CHECK(db.number("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'orders_2025'::regclass") ==
          2);

    Rows owed{"01-02", "01-05", "01-07"};
    const Rows all{"01-01", "01-02", "01-03", "01-04", "01-05", "01-06",
                   "01-07", "01-08", "01-09", "01-10", "01-11"};
    SECTION("a write makes its own day owed") {
        add_order(db, "01-09");
        db.exec("BEGIN; DELETE FROM orders WHERE at = '2024-01-10 06:00'; PREPARE TRANSACTION 'p'");
        db.exec("COMMIT PREPARED 'p'");
        owed.insert(owed.end(), {"01-09", "01-10"});
    }
    SECTION("a view that is replaced by its equal makes nothing owed") {
        db.exec("CREATE OR REPLACE VIEW named_orders AS " +
                db.value("SELECT pg_get_viewdef('named_orders')"));
    }
    SECTION("a view that gives other rows makes every day owed") {
        db.exec("CREATE OR REPLACE VIEW named_orders AS SELECT at, name AS region, "
                "amount * 2 AS amount FROM orders JOIN regions r ON r.id = region");
        owed = all;
    }
    db.exec(kUpdate);
    CHECK(owed_days(db) == owed);
    check_daily(db);
    CHECK(db.number("SELECT sum(total) FROM daily WHERE day < '2024-01-01'") == 36);
}

TEST_CASE("a table that a view comes to read before the update is tracked after it", "[upgrade]") {
    EmptyDatabase db;
    db.load_release(GENERATE("0.1.0", "0.2.0"));
    db.exec(R"(
        CREATE TABLE fees AS SELECT 5 AS fee;
        CREATE OR REPLACE VIEW named_orders AS SELECT at, name AS region, amount + fee AS amount
            FROM orders JOIN regions r ON r.id = region, fees)");
    db.exec(kUpdate);
    check_daily(db);
    db.exec("UPDATE fees SET fee = 6");
    check_daily(db);
}

TEST_CASE("a lag takes up what was written before the update", "[upgrade]") {
    EmptyDatabase db;
    db.load_release("0.2.0");
    db.exec("UPDATE bank.accounts SET owner = 'heir'");
    db.exec(kUpdate);
    db.wait_until_true("SELECT bool_and(owner = 'heir') FROM bank.owners");
    CHECK(db.number("SELECT accounts FROM bank.owners") ==
          db.number("SELECT count(*) FROM bank.accounts"));
}

TEST_CASE("the first run after an update counts the sources' oldest rows", "[upgrade]") {
    EmptyDatabase db;
    db.load_release("0.2.0");
    db.exec(kUpdate);
    const std::string counted = "SELECT count(*) FROM strata.catalog_holdings "
                                "WHERE model = 'bank.billed'::regclass AND cardinality(times) > 0";
    REQUIRE(db.number(counted) == 0);

    // Nothing is owed as of this time.
    db.exec("CALL strata.run('bank.billed', until => '2024-01-02 00:00+00')");
    CHECK(db.number(counted) == 1);
    CHECK(db.number("SELECT count(*) FROM strata.builds") == 0);
}

TEST_CASE("the extension can be dropped before its update", "[upgrade]") {
    EmptyDatabase db;
    db.load_release(GENERATE("0.1.0", "0.2.0"));
    db.exec("DROP EXTENSION pg_strata CASCADE");
    add_order(db, "01-09");
    CHECK(db.number("SELECT count(*) FROM daily") == 30);
}

TEST_CASE("an update loses no write, and waits for no open writer", "[upgrade]") {
    EmptyDatabase db;
    db.load_release(GENERATE("0.1.0", "0.2.0"));

    // These transactions span the whole update. The second one's snapshot never shows it.
    Connection slow = db.connect();
    slow.exec("BEGIN");
    add_order(slow, "01-01");
    Connection repeatable = db.connect();
    repeatable.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE daily");

    // This one commits before the update, during it and after it.
    Connection steady = db.connect();
    add_order(steady, "01-03");
    db.exec(std::string("SET lock_timeout = '10s'; BEGIN;") + kUpdate);
    steady.send("INSERT INTO orders (at, region, amount) VALUES ('2024-01-04', 1, 1)");
    steady.wait_until_blocked();
    db.exec("COMMIT");
    steady.wait();
    add_order(steady, "01-06");

    add_order(slow, "01-08");
    slow.exec("COMMIT");
    add_order(repeatable, "01-10");
    repeatable.exec("COMMIT");

    CHECK(owed_days(db) ==
          Rows{"01-01", "01-02", "01-03", "01-04", "01-05", "01-06", "01-07", "01-08", "01-10"});
    check_daily(db);
}

TEST_CASE("users' grants on the extension outlast an update and a restore", "[upgrade]") {
    EmptyDatabase old;
    const std::string release = GENERATE("0.1.0", "0.2.0");
    old.load_release(release);
    const Rows standard = describe(old, kPrivileges);
    old.exec(R"(
        CREATE ROLE analyst;
        REVOKE EXECUTE ON ALL ROUTINES IN SCHEMA strata FROM PUBLIC;
        GRANT EXECUTE ON ALL ROUTINES IN SCHEMA strata TO analyst;
        REVOKE SELECT ON strata.log FROM PUBLIC;
        GRANT SELECT ON strata.log, strata.catalog_models TO analyst;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO analyst)");
    const Rows granted = describe(old, kPrivileges);
    const Rows revoked = missing_from(granted, standard);

    const auto check_privileges = [&](Connection& db) {
        const Rows actual = describe(db, kPrivileges);
        CHECK(missing_from(actual, granted) == kNone);
        CHECK(missing_from(actual, revoked) == revoked);
    };
    SECTION("dumped before the update") {
        REQUIRE_THAT(old.dump(), contains("REVOKE ALL ON FUNCTION strata.create_model("));
    }
    // pg_dump leaves out privileges that it takes for the extension's own.
    SECTION("updated, and then dumped") {
        old.exec(kUpdate);
        check_privileges(old);
    }
    EmptyDatabase copy;
    CHECK_THAT(copy.run_script(old.dump()), !contains("WARNING"));
    CHECK(version_of(copy) == newest_version(copy));
    check_privileges(copy);
    old.exec(kUpdate);
    CHECK(describe_features(copy) == describe_features(old));
    CHECK(faults_in_carrying_on(copy) == kNone);
}

TEST_CASE("a release's dump restores whole, also without a superuser", "[upgrade]") {
    const std::string release = GENERATE("0.1.0", "0.2.0", "0.3.0");
    const std::string role = GENERATE("postgres", "keeper");
    EmptyDatabase db;
    db.exec("CREATE ROLE keeper LOGIN; ALTER DATABASE " + db.name() + " OWNER TO keeper");
    CHECK_THAT(db.run_script(stored_database(release), role), !contains("WARNING"));
    REQUIRE(version_of(db) == newest_version(db));
    CHECK(db.rows("SELECT lower(period)::date, state, reason FROM strata.intervals "
                  "WHERE model = 'daily'::regclass AND state <> 'built' "
                  "AND lower(period) BETWEEN '2023-12-31' AND '2024-01-12' ORDER BY 1") ==
          Rows{"2023-12-31|sealed|NULL", "2024-01-02|failed|changed", "2024-01-05|owed|changed",
               "2024-01-07|owed|restated", "2024-01-12|owed|missing"});
    CHECK(faults_in_carrying_on(db) == kNone);
}

TEST_CASE("the database that version 0.2.0 stored opens and carries on", "[upgrade]") {
    EmptyDatabase db;
    SECTION("restored") {
        db.run_script(stored_database("0.2.0"));
    }
    SECTION("updated") {
        db.load_release("0.2.0");
        db.exec(kUpdate);
    }
    CHECK(
        db.rows("SELECT model::text, name, value FROM strata.options WHERE model::text ^@ 'bank.' "
                "AND name IN ('upkeep', 'lag', 'seal_after') AND value <> 'auto' ORDER BY 1") ==
        Rows{"bank.billed|seal_after|3 days", "bank.owners|lag|00:00:00",
             "bank.totals|upkeep|finest"});
    CHECK(faults_in_carrying_on(db) == kNone);

    db.exec("INSERT INTO bank.accounts VALUES (5, 'owner 1')");
    db.wait_until_true("SELECT accounts = 3 FROM bank.owners WHERE owner = 'owner 1'");
    db.exec("INSERT INTO bank.payments VALUES ('2024-01-04 12:00+00', 1704369600, 3, 4000)");
    for (const char* model : {"bank.totals", "bank.doubled", "bank.balances", "bank.billed"}) {
        db.exec("SELECT strata.refresh($1::regclass, until => '2024-01-06 12:00+00')", {model});
    }
    CHECK(
        db.rows("TABLE bank.totals ORDER BY 1") ==
        db.rows("SELECT account, count(*), sum(amount) FROM bank.payments GROUP BY 1 ORDER BY 1"));
    CHECK(db.column("TABLE bank.doubled ORDER BY 1") == Rows{"2", "4", "6", "8", "10"});
    CHECK(db.column("SELECT balance FROM bank.balances ORDER BY day") ==
          db.column("SELECT sum(sum(amount)) OVER (ORDER BY at::date) FROM bank.payments "
                    "GROUP BY at::date ORDER BY at::date"));

    // January 2 was sealed before the dump, and January 4 by the run since. So both ignore a row.
    CHECK(db.column("SELECT total FROM bank.billed ORDER BY day") ==
          db.column("SELECT sum(amount) FROM bank.payments WHERE amount NOT IN (1000, 4000) "
                    "GROUP BY at::date ORDER BY at::date"));
}

TEST_CASE("the database that version 0.3.0 stored opens and carries on", "[upgrade]") {
    EmptyDatabase db;
    db.run_script(stored_database("0.3.0"));
    const Rows best =
        db.rows("SELECT product, sum(amount) FROM shop.sales GROUP BY 1 ORDER BY 2 DESC LIMIT 2");
    CHECK(db.rows("TABLE shop.best ORDER BY 2 DESC") != best);
    CHECK(db.rows("TABLE shop.best_live ORDER BY 2 DESC") == best);
    db.exec("SELECT strata.refresh('shop.best')");
    CHECK(db.rows("TABLE shop.best ORDER BY 2 DESC") == best);
    CHECK(db.number("SELECT count(*) FROM strata.layers") == 1);

    db.exec("SELECT strata.refresh('shop.recent', until => '2024-01-07 00:00+00')");
    CHECK(db.rows("TABLE shop.recent ORDER BY 1") ==
          db.rows("SELECT product, count(*) FROM shop.sales WHERE at > '2024-01-05 00:00+00' "
                  "GROUP BY 1 ORDER BY 1"));

    db.exec("SELECT strata.refresh('shop.takings'); UPDATE shop.taxes SET percent = 100");
    db.exec("SELECT strata.refresh('shop.takings')");
    CHECK(db.rows("TABLE shop.takings ORDER BY 1") ==
          db.rows("SELECT product, 2 * sum(amount) FROM shop.sales GROUP BY 1 ORDER BY 1"));

    db.exec("DELETE FROM shop.sales WHERE at < '2024-01-03 00:00+00'");
    CHECK_THAT(db.error("SELECT strata.refresh('shop.daily')").detail, contains("a purge"));
    CHECK(db.number("SELECT sum(n) FROM shop.daily") == 60);
}
