// A function's body as PostgreSQL's scanner reads it. PL/pgSQL uses the same scanner.
#pragma once

#include "pg/guard.h"

namespace strata {

struct Token {
    enum class Kind { name, string, parameter, operator_name, other };

    Kind kind = Kind::other;
    std::string text{}; // without quotes; a keyword is a name, and a parameter is its number

    bool is(std::string_view word) const { return kind != Kind::string && text == word; }
};

// The tokens of the text, and then of each string in it at any depth, since that may be dynamic
// SQL. A semicolon ends each. What the scanner rejects, such as a lone quote, is skipped.
std::vector<Token> tokens_of(const std::string& text);

} // namespace strata
