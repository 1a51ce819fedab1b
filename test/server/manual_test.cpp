// The manual's examples print what it shows, and its reference and links are complete.
// docs/contributing.md says how examples and their outputs are written.
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <string_view>

#include "support/harness.h"

namespace strata::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAnything = "…";
constexpr const char* kEndOfExample = "-- end of example --";

// Examples sleep while a lag passes, which on a busy machine may not be long enough. For a whole
// number of seconds this function is found before PostgreSQL's, and waits for the worker instead.
constexpr const char* kSleepUntilFresh = R"(
    CREATE FUNCTION pg_sleep(int) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        FOR attempt IN 1..600 LOOP
            EXIT WHEN NOT EXISTS (
                SELECT FROM strata.freshness WHERE lag IS NOT NULL AND stale_since IS NOT NULL);
            PERFORM pg_catalog.pg_sleep(0.05);
        END LOOP;
    END $$)";

std::vector<fs::path> pages() {
    std::vector<fs::path> found{repository_path("README.md"), repository_path("CHANGELOG.md")};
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

Rows split(const std::string& text, const std::string& separator) {
    return between(separator + text, separator, separator);
}

struct Example {
    std::string sql;
    std::string shown{}; // the end of its output, if the page has that
};

std::vector<Example> examples_of(const std::string& page) {
    std::vector<Example> examples;
    // Prose and fenced blocks take turns.
    const Rows pieces = split(page, "\n```");
    for (std::size_t n = 1; n < pieces.size(); n += 2) {
        const std::string body = pieces[n].substr(pieces[n].find('\n') + 1);
        if (pieces[n].starts_with("sql\n")) {
            examples.push_back({body});
        } else if (pieces[n].starts_with("text\n")) {
            INFO("an output belongs right under its example:\n" << body);
            REQUIRE((n > 1 && pieces[n - 1] == "\n" && pieces[n - 2].starts_with("sql\n")));
            examples.back().shown = body;
        }
    }
    return examples;
}

// What psql prints for each, notices and errors included.
Rows outputs_of(const std::vector<Example>& examples, const Database& db) {
    std::string script;
    for (const Example& example : examples) {
        script += example.shown.starts_with("ERROR:") ? "\\set ON_ERROR_STOP off\n"
                                                      : "\\set ON_ERROR_STOP on\n";
        script += example.sql + "\n\\echo " + kEndOfExample + "\n";
    }
    return split(db.cluster().run({"psql", "--no-psqlrc", "--quiet", "--pset=footer=off",
                                   "--set=SHOW_CONTEXT=never", db.name()},
                                  script),
                 kEndOfExample);
}

// The lines that are not empty, without what depends on the widths of columns.
Rows unpadded_lines(const std::string& text) {
    const auto is_padding = [](char a, char b) { return a == b && (a == ' ' || a == '-'); };
    Rows lines;
    for (std::string line : split(text, "\n")) {
        line.erase(std::unique(line.begin(), line.end(), is_padding), line.end());
        line.erase(line.find_last_not_of(' ') + 1);
        if (!line.empty()) {
            lines.push_back(line.substr(line.find_first_not_of(' ')));
        }
    }
    return lines;
}

bool line_matches(std::string_view shown, std::string_view printed) {
    const std::size_t gap = shown.find(kAnything);
    if (gap == std::string_view::npos) {
        return shown == printed;
    }
    if (printed.starts_with(shown.substr(0, gap))) {
        for (std::size_t resume = gap + 1; resume <= printed.size(); ++resume) {
            if (line_matches(shown.substr(gap + kAnything.size()), printed.substr(resume))) {
                return true;
            }
        }
    }
    return false;
}

bool ends_as_shown(const std::string& shown, const std::string& printed) {
    const Rows wanted = unpadded_lines(shown);
    const Rows lines = unpadded_lines(printed);
    return wanted.size() <= lines.size() &&
           std::equal(wanted.rbegin(), wanted.rend(), lines.rbegin(), line_matches);
}

// Returns the number of outputs that were compared.
int check_examples(bool with_partman) {
    int compared = 0;
    for (const fs::path& page : pages()) {
        INFO(page);
        const std::vector<Example> examples = examples_of(read_file(page));
        const auto creates = [&](const std::string& extension) {
            return std::ranges::any_of(examples, [&](const Example& example) {
                return example.sql.find("CREATE EXTENSION " + extension) != std::string::npos;
            });
        };
        if (examples.empty() || creates("pg_partman") != with_partman) {
            continue;
        }
        Database db;
        db.exec(kSleepUntilFresh);
        if (creates("pg_strata")) {
            db.exec("DROP EXTENSION pg_strata");
        }
        Rows outputs;
        CHECK_NOTHROW(outputs = outputs_of(examples, db));
        for (std::size_t n = 0; n < std::min(examples.size(), outputs.size()); ++n) {
            const auto& [sql, shown] = examples[n];
            INFO(sql << "\nprints" << outputs[n] << "but the page shows\n" << shown);
            CHECK(ends_as_shown(shown, outputs[n]));
            compared += shown.empty() ? 0 : 1;
        }
    }
    return compared;
}

// What a link may have after "#" to lead to one of the page's headings.
std::set<std::string> anchors_of(const std::string& page) {
    std::set<std::string> anchors;
    for (const std::string& heading : between("\n" + page, "\n#", "\n")) {
        std::string anchor;
        for (const unsigned char c : heading.substr(heading.find(' ') + 1)) {
            if (std::isalnum(c) != 0 || c == '_' || c == '-' || c == ' ') {
                anchor += c == ' ' ? '-' : static_cast<char>(std::tolower(c));
            }
        }
        anchors.insert(anchor);
    }
    return anchors;
}

TEST_CASE("an output that the manual shows may differ only in widths, and where it says so") {
    const std::string printed = "NOTICE:  done\n  at   | n \n-------+---\n 12:34 | 7\n\n";
    CHECK(ends_as_shown(" at | n\n----+--\n 12:34 | 7", printed));
    CHECK(ends_as_shown(" at | n\n----+--\n … | 7", printed));
    CHECK_FALSE(ends_as_shown(" at | n\n----+--\n … | 8", printed));
    CHECK_FALSE(ends_as_shown(" at | n\n----+--", printed));
    CHECK_FALSE(ends_as_shown(" at | n\n----+--\n … | 7\n … | 7", printed));
    CHECK_FALSE(ends_as_shown("… | 7", "  | 7"));
}

TEST_CASE("the manual's examples print what it shows") {
    CHECK(check_examples(false) >= 15);
}

TEST_CASE("the manual's examples with pg_partman print what it shows") {
    SKIP_WITHOUT_EXTENSION("pg_partman");
    CHECK(check_examples(true) >= 1);
}

TEST_CASE("the reference names every function, argument, view, column and setting") {
    const std::string reference = read_file(repository_path("docs/reference.md"));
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

TEST_CASE("the manual's links lead to files and headings") {
    for (const fs::path& page : pages()) {
        for (const std::string& link : between(read_file(page), "](", ")")) {
            if (link.starts_with("http")) {
                continue;
            }
            INFO(page << " links to " << link);
            const Rows parts = split(link, "#");
            const fs::path target = parts[0].empty() ? page : page.parent_path() / parts[0];
            REQUIRE(fs::exists(target));
            CHECK((parts.size() == 1 || anchors_of(read_file(target)).contains(parts[1])));
        }
    }
}

TEST_CASE("the manual's architecture names each folder of the source, and only files that exist") {
    const std::string page = read_file(repository_path("docs/architecture.md"));
    const fs::path source = repository_path("src");
    for (const auto& folder : fs::directory_iterator(source)) {
        INFO(folder.path());
        CHECK(page.find("| `" + folder.path().filename().string() + "` |") != std::string::npos);
    }
    for (const std::string& word : split(page, "`")) {
        if (word.ends_with(".h") || word.ends_with(".cpp")) {
            INFO(word);
            CHECK(fs::exists(source / word));
        }
    }
}

} // namespace
} // namespace strata::test
