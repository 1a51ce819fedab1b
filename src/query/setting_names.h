// Which setting a call reads, where its name is handed down through functions:
//
//   cfg(key) is current_setting('app.' || key), so cfg('tenant') reads app.tenant.
#pragma once

#include "query/tokens.h"

namespace strata {

// A constant, or one of a function's parameters between two constants. In lower case.
struct SettingName {
    std::string before{};
    int parameter = -1;
    std::string after{};

    bool is_known() const { return parameter < 0; }

    // With the argument in the parameter's place. Nothing if the argument is computed.
    std::optional<SettingName> given(const std::optional<SettingName>& argument) const;

    auto operator<=>(const SettingName&) const = default;
};

// What a call in a query gives for its function's parameter, if that is a constant.
std::optional<SettingName> constant_argument(const FuncExpr* call, int parameter);

// The arguments of the calls in one body.
class CallArguments {
public:
    // `parameters` has the names of the body's own.
    CallArguments(const std::vector<Token>& tokens, const std::vector<std::string>& parameters);

    // What the call whose parenthesis is at `open` gives for the parameter with that position and
    // name. Nothing unless it is constants and at most one parameter, joined by ||.
    std::optional<SettingName> at(std::size_t open, int position, const std::string& name) const;

    // How many that call has. Nothing if dynamic SQL puts them together.
    std::optional<int> count(std::size_t open) const;

private:
    std::optional<SettingName> value_at(std::size_t start) const;
    int parameter_named_by(const Token& token) const;

    const std::vector<Token>& tokens_;
    const std::vector<std::string>& parameters_;
    std::vector<bool> is_assigned_; // PL/pgSQL can give a parameter another value
};

} // namespace strata
