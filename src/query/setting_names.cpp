#include "query/setting_names.h"

#include "pg/nodes.h"
#include "shape/expressions.h"

namespace strata {
namespace {

std::string in_lower_case(std::string text) {
    std::ranges::transform(text, text.begin(), pg_ascii_tolower);
    return text;
}

// Whether a variable between these tokens is declared or is given a value.
bool is_assignment(const Token& before, const Token& after) {
    const auto follows = [&](std::initializer_list<std::string_view> words) {
        return std::ranges::any_of(words, [&](std::string_view word) { return before.is(word); });
    };
    return follows({";", "declare", "into", "strict", "for", "foreach"}) ||
           (follows({"begin", "then", "else", "loop"}) && (after.is(":=") || after.is("=")));
}

} // namespace

std::optional<SettingName> SettingName::given(const std::optional<SettingName>& argument) const {
    if (!argument) {
        return std::nullopt;
    }
    if (argument->is_known()) {
        return SettingName{before + argument->before + after};
    }
    return SettingName{before + argument->before, argument->parameter, argument->after + after};
}

std::optional<SettingName> constant_argument(const FuncExpr* call, int parameter) {
    int position = 0;
    for (Node* argument : pg::elements<Node>(call->args)) {
        const auto* named =
            IsA(argument, NamedArgExpr) ? castNode(NamedArgExpr, argument) : nullptr;
        if ((named != nullptr ? named->argnumber : position++) == parameter) {
            const std::optional<std::string> text =
                shape::constant_text(named != nullptr ? pg::as_node(named->arg) : argument);
            return text ? std::optional(SettingName{in_lower_case(*text)}) : std::nullopt;
        }
    }
    return std::nullopt;
}

CallArguments::CallArguments(const std::vector<Token>& tokens,
                             const std::vector<std::string>& parameters)
    : tokens_(tokens), parameters_(parameters), is_assigned_(parameters.size()) {
    for (std::size_t i = 1; i + 1 < tokens.size(); ++i) {
        if (const int parameter = parameter_named_by(tokens[i]);
            parameter >= 0 && is_assignment(tokens[i - 1], tokens[i + 1])) {
            is_assigned_[parameter] = true;
        }
    }
}

std::optional<SettingName> CallArguments::at(std::size_t open, int position,
                                             const std::string& name) const {
    int depth = 0;
    int current = 0;
    for (std::size_t i = open; i + 2 < tokens_.size(); ++i) {
        const Token& token = tokens_[i];
        depth += token.is("(") || token.is("[") ? 1 : token.is(")") || token.is("]") ? -1 : 0;
        if (depth == 0 || token.is(";")) {
            break;
        }
        if (depth == 1 && (i == open || token.is(","))) {
            const bool is_named = tokens_[i + 2].is("=>") || tokens_[i + 2].is(":=");
            if (is_named ? tokens_[i + 1].is(name) : current == position) {
                return value_at(is_named ? i + 3 : i + 1);
            }
            ++current;
        }
    }
    return std::nullopt;
}

// A keyword may stand for a comma, as in substring(a FROM b).
std::optional<int> CallArguments::count(std::size_t open) const {
    int depth = 0;
    int commas = 0;
    for (std::size_t i = open; i < tokens_.size(); ++i) {
        const Token& token = tokens_[i];
        depth += token.is("(") || token.is("[") ? 1 : token.is(")") || token.is("]") ? -1 : 0;
        if (depth == 0) {
            return i == open + 1 ? 0 : commas + 1;
        }
        if (token.is(";") || (depth == 1 && (token.is("%") || token.is("from")))) {
            break;
        }
        commas += depth == 1 && token.is(",") ? 1 : 0;
    }
    return std::nullopt;
}

std::optional<SettingName> CallArguments::value_at(std::size_t start) const {
    SettingName value;
    int depth = 0;
    for (std::size_t i = start; i + 1 < tokens_.size(); ++i) {
        const Token& token = tokens_[i];
        const int parameter = parameter_named_by(token);
        if (depth == 0 && (token.is(",") || token.is(")"))) {
            return i == start ? std::nullopt : std::optional(value);
        }
        if (token.is("(") || token.is(")")) {
            depth += token.is("(") ? 1 : -1;
        } else if (token.is("::") && (tokens_[i + 1].is("text") || tokens_[i + 1].is("varchar"))) {
            ++i;
        } else if (token.kind == Token::Kind::string) {
            (value.is_known() ? value.before : value.after) += in_lower_case(token.text);
        } else if (parameter >= 0 && value.is_known() && !is_assigned_[parameter] &&
                   !tokens_[i + 1].is("(")) {
            value.parameter = parameter;
        } else if (!token.is("||")) {
            break;
        }
    }
    return std::nullopt;
}

// Negative if the token is none.
int CallArguments::parameter_named_by(const Token& token) const {
    for (std::size_t n = 0; n < parameters_.size(); ++n) {
        if ((token.kind == Token::Kind::name && token.text == parameters_[n]) ||
            (token.kind == Token::Kind::parameter && token.text == std::to_string(n + 1))) {
            return static_cast<int>(n);
        }
    }
    return -1;
}

} // namespace strata
