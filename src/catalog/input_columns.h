// What a writer must know of the columns that a model reads of an input.
#pragma once

#include "pg/session.h"

namespace strata::catalog {

// Without such a row, every change leaves a plain mark.
struct InputColumns {
    static constexpr const char* kTable = "catalog_input_columns";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    Oid input = InvalidOid;
    std::optional<std::vector<std::string>> read{};     // all, if not given
    std::optional<std::vector<std::string>> captured{}; // if not given, no row is captured

    bool operator==(const InputColumns&) const = default;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("input", input);
        visit("read", read);
        visit("captured", captured);
    }
};

std::vector<InputColumns> input_columns_of(Oid model);

// The caller holds the model's work lock.
void save_input_columns(Oid model, const std::vector<InputColumns>& columns);

} // namespace strata::catalog
