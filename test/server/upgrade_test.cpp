// ALTER EXTENSION UPDATE from each release, and the releases' dumps.
#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>

#include "support/features.h"
#include "support/harness.h"

using namespace strata::test;

namespace {

constexpr const char* kCreateOld = "CREATE EXTENSION pg_strata VERSION '0.1.0';";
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

struct EmptyDatabase : Database {
    EmptyDatabase() { exec("DROP EXTENSION pg_strata"); }

    std::string run_script(const std::string& script) const {
        return cluster().run({"psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", name()}, script);
    }
    std::string dump() const { return cluster().run({"pg_dump", name()}); }
};

// test/stored/features*.sql, as the library of a release left them.
std::string stored_database(const std::string& release = "0.1.0") {
    return read_file(repository_path("test/stored/" + release + ".sql"));
}

// A tracked model of 1000 days, all built. A test writes to each day at most once, so that no
// logged write can cover for a lost one.
void create_pulses(Connection& db) {
    db.exec(R"(
        CREATE TABLE pulses (day date);
        SELECT strata.create_model('pulse_days', 'SELECT day, count(*) FROM pulses GROUP BY 1',
            'day', '1 day', '2020-01-01', stop => date '2020-01-01' + 1000, track => true);
        SELECT strata.refresh('pulse_days'))");
}

void write_pulse(Connection& db, int day) {
    db.exec("INSERT INTO pulses VALUES (date '2020-01-01' + $1::int)", {day});
}

void check_pulses(Connection& db) {
    CHECK(db.rows("SELECT lower(period)::date FROM strata.intervals "
                  "WHERE model = 'pulse_days'::regclass AND state <> 'built' ORDER BY 1") ==
          db.rows("SELECT day FROM pulses ORDER BY 1"));
    db.exec("SELECT strata.refresh('pulse_days')");
    CHECK(db.rows("TABLE pulse_days ORDER BY 1") ==
          db.rows("SELECT day, 1 FROM pulses ORDER BY 1"));
}

// An update script from the newest version to "future", in the private copy of the server's tree.
class FutureVersion {
public:
    FutureVersion(Connection& db, const std::string& script)
        : path_(db.value("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'") +
                "/extension/pg_strata--" + newest_version(db) + "--future.sql") {
        std::ofstream(path_) << script;
        std::filesystem::permissions(path_, std::filesystem::perms::others_read,
                                     std::filesystem::perm_options::add);
    }
    ~FutureVersion() { std::filesystem::remove(path_); }

private:
    std::string path_;
};

constexpr const char* kAddColumns = R"(
    DO $$
    DECLARE
        catalog regclass;
    BEGIN
        FOR catalog IN
            SELECT oid FROM pg_class WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r'
        LOOP
            EXECUTE format('ALTER TABLE %s ADD COLUMN added text', catalog);
        END LOOP;
    END $$;)";

// Moves each column that no index covers to the end, last one first, which leaves dropped columns
// behind.
constexpr const char* kReverseColumns = R"(
    DO $$
    DECLARE
        c record;
    BEGIN
        FOR c IN
            SELECT attrelid::regclass AS catalog, attname, atttypid::regtype AS type
            FROM pg_attribute JOIN pg_class r ON r.oid = attrelid
            WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r' AND attnum > 0
              AND NOT attisdropped
              AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = r.oid AND attnum = ANY (indkey))
            ORDER BY attnum DESC
        LOOP
            EXECUTE format('ALTER TABLE %1$s ADD COLUMN moved %3$s; UPDATE %1$s SET moved = %2$I;
                            ALTER TABLE %1$s DROP COLUMN %2$I; ALTER TABLE %1$s RENAME moved TO %2$I',
                           c.catalog, c.attname, c.type);
        END LOOP;
    END $$;)";

} // namespace

TEST_CASE("an updated database equals a fresh one", "[upgrade]") {
    const std::string release = GENERATE("0.1.0", "0.2.0");
    const std::string create_old = "CREATE EXTENSION pg_strata VERSION '" + release + "';";
    Database fresh;
    const Rows wanted = describe_extension(fresh);

    EmptyDatabase db;
    db.exec("CREATE ROLE keeper LOGIN; CREATE ROLE bystander");
    const std::string default_privileges = R"(
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, bystander;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO PUBLIC, bystander;
        ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;)";

    SECTION("with models of every kind") {
        db.run_script(create_old + stored_database(release));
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
            has_table_privilege('public', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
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

TEST_CASE("what 0.1.0 released keeps its signature and its columns", "[upgrade]") {
    EmptyDatabase db;
    db.exec(kCreateOld);
    const Rows released = describe(db, kInterface);
    REQUIRE(released.size() > 60);

    db.exec(kUpdate);
    REQUIRE(version_of(db) == newest_version(db));
    CHECK(missing_from(describe(db, kInterface), released) == kNone);
}

TEST_CASE("an update owes no work, and keeps users' views", "[upgrade]") {
    EmptyDatabase db;
    db.exec(kCreateOld);
    SECTION("of models that the library of 0.1.0 made") {
        db.run_script(stored_database());
    }
    SECTION("of models that this library made") {
        load_features(db.cluster(), db.name());
    }
    db.exec(R"(
        CREATE VIEW my_status AS SELECT * FROM strata.status;
        CREATE VIEW my_plan AS SELECT p.* FROM strata.models m, strata.plan(m.model, '2024-01-14') p)");
    const std::array views = {"SELECT model, state, owed, timeline FROM my_status",
                              "TABLE my_plan"};
    const Rows features = describe_features(db);
    const Rows seen = describe(db, views);
    REQUIRE(db.number("SELECT count(DISTINCT reason) FROM my_plan") >= 3);
    REQUIRE(version_of(db) == "0.1.0");

    db.exec(kUpdate);
    CHECK(version_of(db) == newest_version(db));
    CHECK(describe_features(db) == features);
    CHECK(describe(db, views) == seen);
    CHECK(faults_in_carrying_on(db) == kNone);
}

TEST_CASE("a remedy that 0.1.0 lacks says that it needs the update", "[upgrade]") {
    EmptyDatabase db;
    db.exec(kCreateOld);
    db.exec("CREATE TABLE stock AS SELECT 1 AS quantity;"
            "SELECT strata.create_full_model('most', 'SELECT max(quantity) FROM stock');"
            "ALTER TABLE stock ALTER quantity TYPE bigint");
    const auto hint = [&] { return db.error("SELECT strata.refresh('most')").hint; };
    CHECK(hint().starts_with("Run ALTER EXTENSION pg_strata UPDATE"));

    db.exec(kUpdate);
    CHECK(hint().starts_with("Run SELECT strata.reshape"));
    db.exec("SELECT strata.reshape(model, query) FROM strata.models");
    CHECK(db.number("TABLE most") == 1);
}

TEST_CASE("a new function says that a catalog of 0.1.0 needs the update", "[upgrade]") {
    const auto [function, argument, value] = GENERATE(
        table<std::string, std::string, std::string>({{"set_upkeep", "upkeep text", "finest"},
                                                      {"set_lag", "lag interval", "1 second"},
                                                      {"seal_after", "age interval", "1 day"}}));
    EmptyDatabase db;
    db.exec(kCreateOld);
    db.exec(
        "CREATE TABLE sales (day date);"
        "SELECT strata.create_model('daily', 'TABLE sales', 'day', '1 day', now(), track => true)");
    db.exec("CREATE FUNCTION early(model regclass, " + argument +
            ") RETURNS void LANGUAGE c AS 'pg_strata', 'strata_" + function + "'");
    const Report error = db.error("SELECT early('daily', '" + value + "')");
    CHECK(error.sqlstate == "55000");
    CHECK(error.hint == "Run ALTER EXTENSION pg_strata UPDATE.");
}

TEST_CASE("an update neither holds up a writer nor loses a write", "[upgrade]") {
    EmptyDatabase db;
    db.run_script(kCreateOld + stored_database());
    create_pulses(db);
    db.exec("CREATE VIEW my_status AS SELECT * FROM strata.status;"
            "CREATE VIEW my_plan AS SELECT * FROM strata.plan('pulse_days');"
            "ALTER DATABASE " +
            db.name() + " SET lock_timeout = '10s'");

    // These transactions span the whole update. The second one's snapshot never shows it.
    Connection slow = db.connect();
    slow.exec("BEGIN; UPDATE orders SET amount = amount + 7 WHERE at::date = '2024-01-04'");
    write_pulse(slow, 0);
    Connection repeatable = db.connect();
    repeatable.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE my_status; TABLE my_plan");

    // This one writes on while the update commits. Odd days stay clean, to show needless work.
    Connection steady = db.connect();
    write_pulse(steady, 2);
    Connection updater = db.connect();
    updater.exec(std::string("BEGIN;") + kUpdate);
    write_pulse(steady, 4);
    std::atomic<int> day = 10;
    auto writer = std::async(std::launch::async, [&] {
        for (; day < 400; day += 2) {
            write_pulse(steady, day);
        }
    });
    wait_until("the writer to start", [&] { return day > 10; });
    updater.exec("COMMIT");
    writer.get();

    write_pulse(steady, 400);
    write_pulse(slow, 6);
    slow.exec("COMMIT");
    write_pulse(repeatable, 8);
    repeatable.exec("COMMIT");

    CHECK(version_of(db) == newest_version(db));
    CHECK(db.number("SELECT count(*) FROM my_plan") == 201);
    CHECK(db.number("SELECT owed FROM my_status WHERE model = 'pulse_days'::regclass") == 201);
    check_pulses(db);
    CHECK(faults_in_carrying_on(db) == kNone);
}

TEST_CASE("users' grants on the extension outlast an update and a restore", "[upgrade]") {
    EmptyDatabase old;
    old.run_script(kCreateOld + stored_database());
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
    const Rows features = describe_features(old);

    const auto check_privileges = [&](Connection& db) {
        const Rows actual = describe(db, kPrivileges);
        CHECK(missing_from(actual, granted) == kNone);
        CHECK(missing_from(actual, revoked) == revoked);
    };
    SECTION("dumped at 0.1.0") {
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
    CHECK(describe_features(copy) == features);
    CHECK(faults_in_carrying_on(copy) == kNone);
}

TEST_CASE("the database that version 0.1.0 stored opens and carries on", "[upgrade]") {
    EmptyDatabase db;
    SECTION("restored into this version") {
        db.run_script(stored_database());
        REQUIRE(version_of(db) == newest_version(db));
    }
    SECTION("restored into its own") {
        db.run_script(kCreateOld + stored_database());
        REQUIRE(version_of(db) == "0.1.0");
    }
    CHECK(db.rows("SELECT lower(period)::date, state, reason FROM strata.intervals "
                  "WHERE model = 'daily'::regclass AND state <> 'built' "
                  "AND lower(period) BETWEEN '2023-12-31' AND '2024-01-12' ORDER BY 1") ==
          Rows{"2023-12-31|sealed|NULL", "2024-01-02|failed|changed", "2024-01-05|owed|changed",
               "2024-01-07|owed|restated", "2024-01-12|owed|missing"});
    CHECK(faults_in_carrying_on(db) == kNone);
}

TEST_CASE("the database that version 0.2.0 stored opens and carries on", "[upgrade]") {
    EmptyDatabase db;
    db.run_script(read_file(repository_path("test/stored/0.2.0.sql")));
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

TEST_CASE("the library finds the catalog's columns by name", "[upgrade]") {
    Database db;
    load_features(db.cluster(), db.name());
    create_pulses(db);

    // This session has seen the catalog as it was.
    Connection writer = db.connect();
    write_pulse(writer, 0);
    const Rows features = describe_features(db);

    SECTION("after a superuser has added a column to each table") {
        db.exec(kAddColumns);
    }
    SECTION("after an update that adds a column to each table") {
        const FutureVersion future(db, kAddColumns);
        db.exec("ALTER EXTENSION pg_strata UPDATE TO future");
    }
    SECTION("after an update that reorders the columns") {
        const FutureVersion future(db, kReverseColumns);
        db.exec("ALTER EXTENSION pg_strata UPDATE TO future");
    }
    CHECK(describe_features(db) == features);

    Connection newcomer = db.connect();
    write_pulse(writer, 2);
    write_pulse(newcomer, 4);
    writer.exec("CREATE TABLE unrelated (n int); DROP TABLE unrelated");
    check_pulses(db);
    db.exec("DROP TABLE pulse_days, pulses");
    CHECK(db.value("SELECT strata.create_full_model('one', 'SELECT 1 AS n')") == "one");
    CHECK(faults_in_carrying_on(db) == kNone);
}
