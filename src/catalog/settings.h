// The settings that are pinned for each model.
#pragma once

#include "catalog/records.h"
#include "pg/session.h"

namespace strata::catalog {

struct Setting {
    static constexpr const char* kTable = "catalog_settings";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::string name{};
    std::string value{};

    void each_column(auto&& visit) {
        visit("model", model);
        visit("name", name);
        visit("value", value);
    }
};

std::vector<Setting> settings_of(Oid model);
void save_settings(Oid model, const std::vector<Setting>& settings);

} // namespace strata::catalog
