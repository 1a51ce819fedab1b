#include "model/option_table.h"

namespace strata {
namespace {

using catalog::Definition;
using Kinds = std::array<const Traits*, 3>;

constexpr Kinds kTimed{&kTimeRange};
constexpr Kinds kEveryKind{&kTimeRange, &kCursor, &kFull};

constexpr Option kOptions[] = {
    {"grain", &Definition::grain, kTimed, Option::Changes::never, true},
    {"origin", &Definition::origin, kTimed, Option::Changes::never},
    {"start", &Definition::start, kTimed, Option::Changes::to_a_value, true},
    {"lookback", &Definition::lookback, kTimed},
    {"stop", &Definition::stop, kTimed},
    {"delay", &Definition::delay, kTimed},
    {"allow_partial", &Definition::allow_partial, kTimed},
    {"batch_size", &Definition::batch_size, {&kTimeRange, &kCursor}},
    {"partition_width", &Definition::partition_width, kTimed},
    {"publish", &Definition::publish, kEveryKind},
    {"retention", &Definition::retention, kTimed},
    {"track", &Definition::track, kEveryKind},
    {"history", &Definition::history, kEveryKind},
    {"overlap", &Definition::overlap, {&kCursor}},
    {"paused", &Definition::paused, kEveryKind},
    {"upkeep", &Definition::upkeep, kEveryKind, Option::Changes::to_a_value},
    {"lag", &Definition::lag, kEveryKind, Option::Changes::to_a_value},
    {"seal_after", &Definition::seal_after, kTimed, Option::Changes::to_a_value},
};

} // namespace

bool Option::applies_to(const Definition& definition) const {
    return std::ranges::count(kinds, &traits_of(definition)) != 0;
}

bool Option::is_same_in(const Definition& a, const Definition& b) const {
    return std::visit([&](auto member) { return a.*member == b.*member; }, field);
}

void Option::copy(const Definition& from, Definition& to) const {
    std::visit([&](auto member) { to.*member = from.*member; }, field);
}

std::span<const Option> all_options() {
    return kOptions;
}

const Option* find_option(const std::string& name) {
    const Option* found = std::ranges::find_if(kOptions, [&](const Option& option) {
        return pg_strcasecmp(option.name, name.c_str()) == 0;
    });
    return found == std::end(kOptions) ? nullptr : found;
}

void refuse_foreign_options(const Definition& definition) {
    for (const Option& option : kOptions) {
        if (!option.applies_to(definition) && !option.is_same_in(definition, {})) {
            pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
                       .message = fmt("option \"{}\" does not apply to a {} model", option.name,
                                      traits_of(definition).label),
                       .hint = "Leave it out."});
        }
    }
}

void reset_option(Definition& definition, const std::string& name) {
    const Option* found = find_option(name);
    if (found != nullptr && found->changes == Option::Changes::freely) {
        found->copy({}, definition);
        return;
    }
    std::vector<std::string> names;
    for (const Option& option : kOptions) {
        if (option.changes == Option::Changes::freely) {
            names.emplace_back(option.name);
        }
    }
    pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
               .message = fmt("\"{}\" is not an option that can be reset", name),
               .hint = fmt("Name one of: {}.", join(names, ", "))});
}

} // namespace strata
