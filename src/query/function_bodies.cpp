#include "query/function_bodies.h"

#include <span>

#include "pg/dependencies.h"
#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <access/transam.h>
#include <catalog/namespace.h>
#include <catalog/pg_proc.h>
#include <utils/catcache.h>
#include <utils/fmgroids.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

// A word, a quoted name, or any other character but a space.
std::vector<std::string> tokens_of(std::string_view text) {
    const auto is_letter = [](char c) {
        return isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || IS_HIGHBIT_SET(c);
    };
    const auto end_of = [&](std::string_view closer) {
        const std::size_t found = text.find(closer, 1);
        return found == std::string_view::npos ? text.size() : found + closer.size();
    };
    std::vector<std::string> tokens;
    bool is_in_string = false;
    for (std::size_t length = 0; !text.empty(); text.remove_prefix(length)) {
        length = 1;
        if (!is_in_string && (text.starts_with("--") || text.starts_with("/*"))) {
            length = end_of(text.front() == '-' ? "\n" : "*/");
        } else if (text.front() == '"' && text.substr(0, end_of("\"")).find('\'') == text.npos) {
            length = end_of("\"");
            tokens.emplace_back(text.substr(1, length - 2));
        } else if (is_letter(text.front())) {
            length = std::ranges::find_if_not(text, is_letter) - text.begin();
            tokens.push_back(in_lower_case(std::string(text.substr(0, length))));
        } else if (isspace(static_cast<unsigned char>(text.front())) == 0) {
            is_in_string ^= text.front() == '\'';
            tokens.emplace_back(1, text.front());
        }
    }
    return tokens;
}

// The string that the tokens begin with, if it is a whole argument. Else empty.
std::string constant_argument(std::span<const std::string> tokens) {
    const auto is_quote = [](const std::string& token) { return token == "'"; };
    const auto first = std::ranges::find_if_not(tokens, is_quote);
    const auto last = std::find_if(first, tokens.end(), is_quote);
    const auto next = std::find_if_not(last, tokens.end(), is_quote);
    const bool is_whole = first != tokens.begin() && next != tokens.end() &&
                          next->find_first_of(",):") == 0 && last - first <= 2 * INDEX_MAX_KEYS;
    return is_whole ? join({first, last}, "") : "";
}

Oid schema_named(const std::string& name) {
    return pg::call([&] { return get_namespace_oid(name.c_str(), true); });
}

class BodySearch {
public:
    FunctionUses follow(const std::set<Oid>& functions) {
        for (const Oid schema : pg::to_vector(pg::call([] { return fetch_search_path(false); }))) {
            path_.insert(schema);
        }
        for (const Oid function : functions) {
            visit(function);
        }
        std::erase_if(found_.settings,
                      [&](const std::string& name) { return name.empty() || set_.contains(name); });
        return std::move(found_);
    }

private:
    void visit(Oid function) {
        pg::call([] { check_stack_depth(); });
        if (function < FirstNormalObjectId || !found_.functions.insert(function).second) {
            return;
        }
        const std::set<Oid> callers_path = path_;
        const std::vector<std::string> options =
            tokens_of(pg::catalog_text(PROCOID, function, Anum_pg_proc_proconfig, "\"\\"));
        std::string name;
        for (const std::string& token : options) {
            path_.insert(schema_named(token));
            if (token == "=") {
                set_.insert(name);
            }
            name = token == "{" || token == "," ? "" : name + token;
        }
        visit_body(tokens_of(body_of(function)));
        visit_bound_calls(function);
        path_ = callers_path;
    }

    // Those in a parsed body, or in the defaults of the arguments.
    void visit_bound_calls(Oid function) {
        if (pg::catalog_text(PROCOID, function, Anum_pg_proc_prosqlbody).empty() &&
            pg::catalog_text(PROCOID, function, Anum_pg_proc_proargdefaults).empty()) {
            return;
        }
        for (const pg::TextRow& row : pg::select_rows({.text = R"(
            SELECT coalesce(o.oprcode::oid, refobjid)
            FROM pg_depend LEFT JOIN pg_operator o ON o.tableoid = refclassid AND o.oid = refobjid
            WHERE classid = 'pg_proc'::regclass AND objid = $1
              AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass))",
                                      .args = {{OIDOID, function}}})) {
            visit(atooid(row[0]->c_str()));
        }
    }

    static std::string body_of(Oid function) {
        if (pg::catalog_text(PROCOID, function, Anum_pg_proc_prosqlbody).empty()) {
            return pg::catalog_text(PROCOID, function, Anum_pg_proc_prosrc);
        }
        return pg::call([&] {
            return TextDatumGetCString(OidFunctionCall1(F_PG_GET_FUNCTION_SQLBODY, function));
        });
    }

    void visit_body(const std::vector<std::string>& tokens) {
        for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
            if (tokens[i + 1] != "(") {
                continue;
            }
            if (tokens[i] == "current_setting" || tokens[i] == "set_config") {
                (tokens[i] == "set_config" ? set_ : found_.settings)
                    .insert(constant_argument(std::span(tokens).subspan(i + 2)));
            }
            visit_named(tokens[i], i >= 2 && tokens[i - 1] == "."
                                       ? std::set{schema_named(tokens[i - 2])}
                                       : path_);
        }
    }

    void visit_named(const std::string& name, const std::set<Oid>& schemas) {
        const List* candidates = name.size() >= NAMEDATALEN ? NIL : pg::call([&] {
            CatCList* all = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name.c_str()));
            List* visible = NIL;
            for (int i = 0; i < all->n_members; ++i) {
                const auto* row =
                    reinterpret_cast<Form_pg_proc>(GETSTRUCT(&all->members[i]->tuple));
                visible =
                    schemas.contains(row->pronamespace) ? lappend_oid(visible, row->oid) : visible;
            }
            ReleaseSysCacheList(all);
            return visible;
        });
        for (const Oid function : pg::to_vector(candidates)) {
            visit(function);
        }
    }

    FunctionUses found_;
    std::set<Oid> path_;
    std::set<std::string> set_; // the settings that some function gives a value
};

} // namespace

FunctionUses follow_function_bodies(const std::set<Oid>& functions) {
    return BodySearch().follow(functions);
}

std::string in_lower_case(std::string text) {
    std::ranges::transform(text, text.begin(), pg_ascii_tolower);
    return text;
}

} // namespace strata
