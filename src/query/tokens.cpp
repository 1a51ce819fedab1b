#include "query/tokens.h"

#include <deque>

#include "pg/session.h"

extern "C" {
#include <parser/scanner.h>
}

namespace strata {
namespace {

// parser/scanner.h fixes these numbers, and no installed header names them. Keywords follow.
enum TokenCode {
    kIdentifier = 258,
    kUnicodeIdentifier,
    kFloat,
    kString,
    kUnicodeString,
    kBitString,
    kHexString,
    kOperator,
    kInteger,
    kParameter,
    kTypecast,
    kDotDot,
    kColonEquals,
    kEqualsGreater,
    kLessEquals,
    kGreaterEquals,
    kNotEquals,
};

Token token_for(int code, const core_YYSTYPE& value) {
    using enum Token::Kind;
    switch (code) {
    case kIdentifier:
    case kUnicodeIdentifier:
        return {name, value.str};
    case kString:
    case kUnicodeString:
        return {string, value.str};
    case kParameter:
        return {parameter, std::to_string(value.ival)};
    case kOperator:
        return {operator_name, value.str};
    case kTypecast:
        return {other, "::"};
    case kColonEquals:
        return {other, ":="};
    case kEqualsGreater:
        return {other, "=>"};
    default:
        break;
    }
    if (code > kNotEquals) {
        return {name, value.keyword};
    }
    if (code >= kLessEquals) {
        return {operator_name, std::array{"<=", ">=", "<>"}[code - kLessEquals]};
    }
    if (code >= kIdentifier) {
        return {};
    }
    return {strchr("+-*/%^<>=", code) != nullptr ? operator_name : other,
            std::string(1, static_cast<char>(code))};
}

// After an error, `position` is where the rejected token starts.
void scan_text(const std::string& text, int& position, pg::FunctionRef<void(Token)> take) {
    core_yy_extra_type state{};
    core_yyscan_t scanner = pg::call(
        [&] { return scanner_init(text.c_str(), &state, &ScanKeywords, ScanKeywordTokens); });
    state.escape_string_warning = false;
    core_YYSTYPE value{};
    while (const int code = pg::call([&] { return core_yylex(&value, &position, scanner); })) {
        take(token_for(code, value));
    }
    pg::call([&] { scanner_finish(scanner); });
}

} // namespace

std::vector<Token> tokens_of(const std::string& text) {
    std::vector<Token> tokens;
    std::deque<std::string> pending{text};
    int position = 0;
    const auto take = [&](Token token) {
        if (token.kind == Token::Kind::string) {
            pending.push_back(token.text);
        }
        tokens.push_back(std::move(token));
    };
    const auto scan_pending = [&] {
        for (; !pending.empty(); pending.pop_front()) {
            position = 0;
            pg::check_for_interrupts();
            scan_text(pending.front(), position, take);
            take({Token::Kind::other, ";"});
        }
    };

    // The scanner gives a notice for each long word.
    pg::with_settings({{"client_min_messages", "error"}}, [&] {
        while (const std::optional<pg::Report> error = pg::attempt(scan_pending)) {
            if (ERRCODE_TO_CATEGORY(error->code) != ERRCODE_DATA_EXCEPTION &&
                ERRCODE_TO_CATEGORY(error->code) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
                error->code != ERRCODE_FEATURE_NOT_SUPPORTED) {
                pg::raise(*error);
            }
            pending.front().erase(0, position + 1);
        }
    });
    return tokens;
}

} // namespace strata
