// A model's history under random work, concurrent readers, and the example consumer.
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <set>

#include "support/harness.h"

using namespace strata::test;

namespace {

// Rows as JSON without their NULLs, so that a row is the same after a column is added.
using Bag = std::map<std::string, long long>;

Bag bag_of(Connection& db, const std::string& from) {
    Bag bag;
    for (const std::string& row :
         db.column("SELECT jsonb_strip_nulls(to_jsonb(r)) FROM " + from + " r")) {
        bag[row] += 1;
    }
    return bag;
}

void add_feed(Connection& db, const Parameter& after_version, Bag& bag) {
    const Result feed = db.exec(
        "SELECT jsonb_strip_nulls(to_jsonb(data)), diff FROM strata.changes(NULL::m, $1::bigint)",
        {after_version});
    for (const auto& change : feed.cells) {
        const long long count = bag[change[0]] += std::stoll(change[1]);
        if (count < 0) {
            throw std::runtime_error("the feed removes a row that is not there: " + change[0]);
        }
        if (count == 0) {
            bag.erase(change[0]);
        }
    }
}

long long version_of(Connection& db, const std::string& column = "version") {
    return db.number("SELECT " + column + " FROM strata.status WHERE model = 'm'::regclass");
}

// As if the versions up to this one had been published long ago.
void age(Connection& db, long long version) {
    db.exec("UPDATE strata.catalog_versions SET published_at = published_at - interval '30 days' "
            "WHERE version <= $1",
            {version});
}

void create_source(Connection& db, int days) {
    db.exec("CREATE TABLE source (seq serial, day date, key int, value int, note text);"
            "SET client_min_messages = warning");
    db.exec("INSERT INTO source (day, key, value) SELECT date '2020-01-01' + i / 3, i % 20, i % 2 "
            "FROM generate_series(0, 3 * $1::int - 1) i",
            {days});
}

void create_daily(Connection& db, int days) {
    create_source(db, days);
    db.exec("SELECT strata.create_model('m', 'SELECT day, value FROM source', 'day', '1 day', "
            "'2020-01-01', stop => date '2020-01-01' + $1::int, partition_width => '1 day', "
            "batch_size => 1, track => true, history => '1 day')",
            {days});
}

std::string day(int number) {
    return "(date '2020-01-01' + " + std::to_string(number) + ")";
}

struct Subject {
    const char* columns;
    const char* function;
    const char* arguments;
};

// The example, and the file that it keeps.
class Mirror {
public:
    explicit Mirror(const Database& db)
        : path_(db.cluster().path(db.name() + ".mirror")),
          command_{
              (std::filesystem::read_symlink("/proc/self/exe").parent_path() / "example_mirror"),
              db.conninfo(), "m", path_} {
        std::filesystem::remove(path_);
    }

    Process follow() const { return Process(command_); }

    std::string once() const {
        Command command = command_;
        command.emplace_back("--once");
        return Process(command).finish();
    }

    // Loads the file into a table like the model.
    Bag rows(Connection& db) const {
        std::ifstream file(path_);
        std::string data;
        int number = 0;
        for (std::string line; std::getline(file, line);) {
            data += ++number > 3 ? line + "\n" : "";
        }
        db.exec("DROP TABLE IF EXISTS mirrored; CREATE TEMP TABLE mirrored (LIKE m)");
        db.copy("COPY mirrored FROM STDIN", data);
        return bag_of(db, "mirrored");
    }

private:
    std::string path_;
    Command command_;
};

} // namespace

TEST_CASE("every kept version equals a copy taken then, and the feed sums to the table") {
    const Subject subject = GENERATE(
        Subject{"day, value", "create_model",
                "'day', '1 day', '2020-01-01', lookback => 2, partition_width => '3 days', "
                "retention => '8 days', "},
        Subject{"seq, day, value", "create_cursor_model", "'seq', "},
        Subject{"seq, key, value", "create_cursor_model", "'seq', '{key}', "},
        Subject{"day, value", "create_full_model", ""});
    const unsigned seed = GENERATE(1U, 2U);
    CAPTURE(subject.function, subject.arguments, seed);
    std::mt19937 random(seed);
    const auto below = [&](long long limit) { return static_cast<int>(random() % limit); };

    Database db;
    create_source(db, 40);
    const std::string select = std::string("SELECT ") + subject.columns;
    db.exec(std::string("SELECT strata.") + subject.function + "('m', $1, " + subject.arguments +
                "history => '1 day')",
            {select + " FROM source"});

    db.exec(R"(
        CREATE TABLE copies (version bigint PRIMARY KEY, rows jsonb);
        CREATE PROCEDURE take_copy() LANGUAGE sql AS $$
            INSERT INTO copies SELECT strata.version_at('m', 'infinity'), jsonb_agg(m) FROM m
            ON CONFLICT DO NOTHING $$;
        CREATE FUNCTION copy_first() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN CALL take_copy(); RETURN NULL; END';
        CALL take_copy())");

    // run() makes several versions in one call, so each is copied before the next one's first
    // write.
    const bool in_batches = seed == 2;
    if (in_batches) {
        db.exec("CREATE TRIGGER copy_first BEFORE INSERT OR DELETE ON m "
                "EXECUTE FUNCTION copy_first()");
    }
    const auto copy_of = [&](long long version) {
        Bag bag;
        for (
            const std::string& row : db.column(
                "SELECT jsonb_strip_nulls(jsonb_array_elements(rows)) FROM copies WHERE version = $1",
                {version})) {
            bag[row] += 1;
        }
        return bag;
    };

    constexpr int kSteps = 36;
    int today = 4;
    Bag follower;
    long long position = 0;
    for (int step = 0; step < kSteps; ++step) {
        CAPTURE(step);
        const std::string near = day(today - 1 - below(4));
        db.exec("INSERT INTO source (day, key, value) SELECT " + near +
                    ", $1::int + i, nullif($2::int, 2) FROM generate_series(1, $3::int) i",
                {below(20), below(3), below(3)});
        db.exec("DELETE FROM source WHERE seq = (SELECT min(seq) FROM source WHERE day = " + near +
                    ") AND $1",
                {below(2)});
        if (step == kSteps / 2) {
            db.exec("SELECT strata.alter_model('m', $1)",
                    {select + ", value + 1 AS added FROM source"});
        }
        if (below(4) == 0) {
            db.exec("SELECT strata.restate('m', discard => true)");
        }
        if (step % 9 == 8) {
            age(db, position / 2);
        }
        today += below(2);
        if (!in_batches) {
            db.exec("SELECT strata.refresh('m', " + day(today) + "); CALL take_copy()");
        }
        db.exec("CALL strata.run('m', " + day(today) + ")");
        db.exec("CALL take_copy()");

        const Bag table = bag_of(db, "m");
        add_feed(db, position, follower);
        position = version_of(db);
        REQUIRE(follower == table);
        if (step % 6 == 5) {
            Bag summed;
            add_feed(db, std::nullopt, summed);
            REQUIRE(summed == table);
            for (long long v = version_of(db, "oldest_version"); v <= position; ++v) {
                CAPTURE(v);
                REQUIRE(bag_of(db, "strata.as_of(NULL::m, " + std::to_string(v) + ")") ==
                        copy_of(v));
            }
        }
    }
    const long long oldest = version_of(db, "oldest_version");
    CHECK(oldest > 0);
    CHECK(position > oldest + 5);
    CHECK(db.error("SELECT strata.as_of(NULL::m, $1)", {oldest - 1}).sqlstate == "55000");
    if (std::string(subject.function) == "create_model") {
        CHECK(db.value("SELECT min(day) > '2020-01-05' FROM m") == "t");
    }
}

TEST_CASE("a consumer that reads while batches commit always holds a version of the table") {
    constexpr int kDays = 12;
    Database db;
    create_daily(db, kDays);

    // Each batch waits for its own lock, and is let go just as the consumer starts to read.
    db.exec("SELECT strata.add_audit('m', 'gate', $$ SELECT FROM new_rows WHERE "
            "pg_advisory_xact_lock_shared(day - date '2020-01-01')::text = 'never' $$)");
    Connection runner = db.connect();
    Connection consumer = db.connect();
    Bag mirror;
    long long position = 0;
    std::set<long long> positions;
    for (int round = 0; round < 2; ++round) {
        db.exec("UPDATE source SET value = value + 1");
        db.exec("SELECT pg_advisory_lock(n) FROM generate_series(0, $1::int - 1) n", {kDays});
        runner.send("CALL strata.run('m')");
        for (int n = 0; n < kDays; ++n) {
            db.wait_until_true("SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND "
                               "NOT granted AND objid = $1 AND pid = $2",
                               {n, runner.pid()});
            db.exec("SELECT pg_advisory_unlock($1::int)", {n});
            consumer.exec("BEGIN ISOLATION LEVEL REPEATABLE READ");
            add_feed(consumer, position, mirror);
            position = consumer.number("SELECT strata.version_at('m', 'infinity')");
            Bag fresh;
            add_feed(consumer, std::nullopt, fresh);
            const Bag table = bag_of(consumer, "m");
            consumer.exec("COMMIT");
            REQUIRE(mirror == table);
            REQUIRE(fresh == table);
            positions.insert(position);
        }
        runner.wait();
    }
    add_feed(consumer, position, mirror);
    CHECK(mirror == bag_of(db, "(SELECT day, value FROM source)"));
    CHECK(positions.size() >= kDays);
}

TEST_CASE("an older snapshot reads whole versions after retention has dropped partitions") {
    Database db;
    create_daily(db, 6);
    db.exec("SELECT strata.refresh('m')");
    const Bag whole = bag_of(db, "m");

    Connection reader = db.connect();
    reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.exec("SELECT strata.alter_model('m', retention => '2 days')");
    db.exec("CALL strata.run('m', '2020-01-07')");
    REQUIRE(db.number("SELECT count(*) FROM pg_inherits WHERE inhparent = 'm'::regclass") == 2);

    SECTION("while the history has them") {
        CHECK(bag_of(reader, "strata.as_of(NULL::m, 1)") == whole);
        Bag summed;
        add_feed(reader, std::nullopt, summed);
        CHECK(summed == whole);
    }
    SECTION("and is told to try again once it has not") {
        age(db, 2);
        db.exec("CALL strata.run('m', '2020-01-07')");
        CHECK(reader.error("SELECT strata.as_of(NULL::m, 1)").sqlstate == "40001");
    }
}

TEST_CASE("an older snapshot keeps its versions through later refreshes and compaction") {
    Database db;
    create_daily(db, 3);
    db.exec("SELECT strata.refresh('m')");
    const Bag first = bag_of(db, "m");

    Connection reader = db.connect();
    reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.exec("UPDATE source SET value = 9; SELECT strata.refresh('m')");
    age(db, 2);
    db.exec("CALL strata.run('m')");
    REQUIRE(version_of(db, "oldest_version") == 2);
    CHECK(bag_of(reader, "strata.as_of(NULL::m, 0)").empty());
    CHECK(bag_of(reader, "strata.as_of(NULL::m, 1)") == first);
    CHECK(reader.error("SELECT strata.as_of(NULL::m, 2)").sqlstate == "22023");
}

TEST_CASE("each committed version of a model with history is announced") {
    Database db;
    create_daily(db, 2);
    db.exec("SELECT strata.create_full_model('plain', 'TABLE source')");
    Connection listener = db.connect();
    listener.exec("LISTEN strata");

    db.exec("CALL strata.run()");
    db.exec("SELECT strata.restate('m'); SELECT strata.refresh('m')");
    db.exec("BEGIN; UPDATE source SET value = 7; SELECT strata.refresh('m'); ROLLBACK");
    db.exec(R"(ALTER TABLE m RENAME TO "a ""b""; UPDATE"; UPDATE source SET value = 8;
               SELECT strata.refresh('"a ""b""; UPDATE"'); NOTIFY strata, 'end')");
    Rows heard;
    wait_until("the last notification", [&] {
        listener.exec("SELECT");
        const Rows more = listener.take_notifications();
        heard.insert(heard.end(), more.begin(), more.end());
        return !heard.empty() && heard.back() == "strata|end";
    });
    CHECK(heard == Rows{R"(strata|{"model": "public.m", "version": 1})",
                        R"(strata|{"model": "public.m", "version": 2})",
                        R"(strata|{"model": "public.\"a \"\"b\"\"; UPDATE\"", "version": 3})",
                        "strata|end"});
}

TEST_CASE("the example consumer mirrors a model, and starts again when it must") {
    Database db;
    create_source(db, 3);
    db.exec(R"(UPDATE source SET note = E'tab\t, line\n and \\N' WHERE seq = 1)");
    const std::string create = "SELECT strata.create_full_model('m', "
                               "'SELECT day, value, note FROM source', history => '1 day')";
    db.exec(create);
    const auto publish = [&] {
        db.exec("UPDATE source SET value = value + 1 WHERE seq > 4; SELECT strata.refresh('m')");
    };
    const Mirror mirror(db);
    CHECK(mirror.once() == "at version 0\n");
    publish();
    CHECK(mirror.once() == "at version 1\n");
    CHECK(mirror.once().empty());
    REQUIRE(mirror.rows(db) == bag_of(db, "m"));

    SECTION("woken by each version") {
        const Process follower = mirror.follow();
        for (const char* line : {"at version 2\n", "at version 3\n", "at version 4\n"}) {
            publish();
            wait_until(line, [&] { return follower.output().ends_with(line); });
            CHECK(mirror.rows(db) == bag_of(db, "m"));
        }
    }
    SECTION("after falling behind oldest_version") {
        publish();
        age(db, 2);
        publish();
        REQUIRE(version_of(db, "oldest_version") == 2);
        CHECK(mirror.once() ==
              "version 1 is no longer kept: starting again from a snapshot\nat version 3\n");
    }
    SECTION("after a column is added") {
        db.exec("SELECT strata.alter_model('m', 'SELECT day, value, note, key FROM source')");
        publish();
        CHECK(mirror.once() ==
              "the columns have changed: starting again from a snapshot\nat version 2\n");
    }
    SECTION("after the model is created anew") {
        db.exec("DROP TABLE m; " + create);
        publish();
        CHECK(mirror.once() ==
              "the model is another one: starting again from a snapshot\nat version 1\n");
    }
    SECTION("but gives up without history") {
        db.exec("SELECT strata.alter_model('m', reset => '{history}')");
        CHECK_THROWS(mirror.once());
    }
    CHECK(mirror.rows(db) == bag_of(db, "m"));
}

TEST_CASE("history and audits survive a dump") {
    Database db;
    create_daily(db, 3);
    db.exec(
        "SELECT strata.add_audit('m', 'small', $$ SELECT * FROM new_rows n LEFT JOIN old_rows o "
        "ON n.day = o.day WHERE n.value > 50 $$); SELECT strata.refresh('m')");
    const Bag first = bag_of(db, "m");
    db.exec("UPDATE source SET value = 5 WHERE seq = 2; SELECT strata.refresh('m');"
            "ALTER TABLE m RENAME value TO amount");

    Database restored;
    restored.exec("DROP EXTENSION pg_strata");
    db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", restored.name()},
                     db.cluster().run({"pg_dump", db.name()}));
    CHECK(bag_of(restored, "(SELECT day, amount AS value FROM strata.as_of(NULL::m, 1))") == first);
    restored.exec("UPDATE source SET value = 99 WHERE seq = 2");
    CHECK(restored.error("SELECT strata.refresh('m')").message ==
          R"(audit "small" of model "m" failed)");
    restored.exec("UPDATE source SET value = 6 WHERE seq = 2; SELECT strata.refresh('m')");
    CHECK(restored.rows("SELECT version, diff, (data).amount FROM strata.changes(NULL::m, 2)") ==
          Rows{"3|-1|5", "3|1|6"});
}
