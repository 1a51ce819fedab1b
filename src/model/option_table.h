// The options of a model. This one table says which kinds have each and how it may change. The SQL
// functions take an option by an argument of its name, and the views show it under that name.
#pragma once

#include <span>
#include <variant>

#include "model/traits.h"

namespace strata {

struct Option {
    template <typename... Types>
    using FieldOf = std::variant<Types catalog::Definition::*...>;
    using Field =
        FieldOf<bool, int, std::string, core::Span, std::optional<int>, std::optional<std::string>,
                std::optional<core::Span>, std::optional<core::Instant>>;

    enum class Changes {
        never,
        to_a_value, // but alter_model's reset does not take it
        freely,
    };

    const char* name;
    Field field;
    std::array<const Traits*, 3> kinds;
    Changes changes = Changes::freely;
    bool is_required = false; // by the kinds that have it

    bool applies_to(const catalog::Definition& definition) const;
    bool is_same_in(const catalog::Definition& a, const catalog::Definition& b) const;
    void copy(const catalog::Definition& from, catalog::Definition& to) const;
};

std::span<const Option> all_options();

// In any letter case. Null if there is none.
const Option* find_option(const std::string& name);

// Refuses an option that is set although the model's kind has no use for it.
void refuse_foreign_options(const catalog::Definition& definition);

// Returns an option to its default, and refuses one that has none.
void reset_option(catalog::Definition& definition, const std::string& name);

} // namespace strata
