#include "catalog/settings.h"

#include "catalog/table.h"

namespace strata::catalog {

std::vector<Setting> settings_of(Oid model) {
    return load<Setting>({model});
}

void save_settings(Oid model, const std::vector<Setting>& settings) {
    store(model, settings);
}

} // namespace strata::catalog
