// The settings that are pinned for each model. A catalog that is still at 0.1.0 cannot hold any.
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

// Does nothing on a catalog that has no table for them.
void save_settings(Oid model, const std::vector<Setting>& settings);

} // namespace strata::catalog
