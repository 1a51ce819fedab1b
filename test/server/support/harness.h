// The one header that a server test includes.
//
//     #include "support/harness.h"
//
//     using namespace strata::test;
//
//     TEST_CASE("a second writer waits for the first", "[locks]") {
//         Database db;
//         db.exec("CREATE TABLE t (n int); INSERT INTO t VALUES (1)");
//
//         Connection other = db.connect();
//         db.exec("BEGIN; UPDATE t SET n = 2");
//         other.send("UPDATE t SET n = n + $1", {10});
//         other.wait_until_blocked();
//         db.exec("COMMIT");
//         other.wait();
//
//         CHECK(db.rows("SELECT n, n > 0 FROM t") == Rows{"12|t"});
//         CHECK(db.error("SELECT 1 / 0").sqlstate == "22012");
//     }
//
// Whatever goes wrong in the harness is thrown, and so fails the test case. Only this header
// needs Catch2; a benchmark includes the others directly.
#pragma once

#include "common/catch.h"
#include "support/cluster.h"
#include "support/connection.h"
#include "support/database.h"
#include "support/files.h"
#include "support/poll.h"
#include "support/process.h"

// For tests of optional extensions, such as "pg_cron" and "pg_partman".
#define SKIP_WITHOUT_EXTENSION(name)                                                               \
    SKIP_UNLESS(::strata::test::has_extension(name), std::string(name) + " is not installed")

// For tests that need a second, older server; see old_bindir().
#define SKIP_WITHOUT_OLD_SERVER()                                                                  \
    SKIP_UNLESS(!::strata::test::old_bindir().empty(), "OLD_PG_CONFIG is not set")
