// The manual's examples run, and its reference and links are complete.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/harness.h"

namespace strata::test {
namespace {

namespace fs = std::filesystem;

std::string text_of(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

std::vector<fs::path> pages() {
    std::vector<fs::path> found{repository_path("README.md")};
    for (const auto& entry : fs::recursive_directory_iterator(repository_path("docs"))) {
        if (entry.path().extension() == ".md") {
            found.push_back(entry.path());
        }
    }
    return found;
}

// What stands between each opening and the closing that follows it.
std::vector<std::string> between(const std::string& text, const std::string& opening,
                                 const std::string& closing) {
    std::vector<std::string> found;
    for (std::size_t at = text.find(opening); at != std::string::npos;
         at = text.find(opening, at)) {
        at += opening.size();
        found.push_back(text.substr(at, text.find(closing, at) - at));
    }
    return found;
}

// Those fenced as "sql norun" are meant to fail, or need another server.
std::string examples_of(const fs::path& page) {
    std::string script;
    for (const std::string& block : between(text_of(page), "```sql\n", "```")) {
        script += block;
    }
    return script;
}

int run_pages(bool with_partman) {
    int count = 0;
    for (const fs::path& page : pages()) {
        const std::string script = examples_of(page);
        const auto creates = [&](const std::string& extension) {
            return script.find("CREATE EXTENSION " + extension) != std::string::npos;
        };
        if (script.empty() || creates("pg_partman") != with_partman) {
            continue;
        }
        INFO(page);
        Database db;
        if (creates("pg_strata")) {
            db.exec("DROP EXTENSION pg_strata");
        }
        CHECK_NOTHROW(db.cluster().run({"psql", "-X", "-v", "ON_ERROR_STOP=1", db.name()}, script));
        ++count;
    }
    return count;
}

TEST_CASE("the manual's examples run") {
    CHECK(run_pages(false) >= 8);
}

TEST_CASE("the manual's examples with pg_partman run") {
    SKIP_WITHOUT_EXTENSION("pg_partman");
    CHECK(run_pages(true) >= 1);
}

TEST_CASE("the reference names every function, argument, view, column and setting") {
    const std::string reference = text_of(repository_path("docs/reference.md"));
    Database db;
    db.exec("SELECT FROM strata.models");
    const Rows names = db.column(R"(
        SELECT unnest(proname::text || proargnames) FROM pg_proc
        WHERE pronamespace = 'strata'::regnamespace AND obj_description(oid) NOT LIKE 'internal%'
        UNION SELECT unnest(ARRAY[table_name, column_name]::text[]) FROM information_schema.columns
        WHERE table_schema = 'strata' AND table_name NOT LIKE 'catalog%'
        UNION SELECT name FROM pg_settings WHERE name LIKE 'strata.%')");
    REQUIRE(names.size() > 80);
    for (const std::string& name : names) {
        INFO(name);
        CHECK(reference.find(name) != std::string::npos);
    }
}

TEST_CASE("the manual's links lead to files") {
    for (const fs::path& page : pages()) {
        for (const std::string& link : between(text_of(page), "](", ")")) {
            INFO(page << " links to " << link);
            if (!link.starts_with("http")) {
                CHECK(fs::exists(page.parent_path() / link.substr(0, link.find('#'))));
            }
        }
    }
}

} // namespace
} // namespace strata::test
