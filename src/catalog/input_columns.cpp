#include "catalog/input_columns.h"

#include "catalog/table.h"

namespace strata::catalog {

std::vector<InputColumns> input_columns_of(Oid model) {
    return load<InputColumns>({model});
}

void save_input_columns(Oid model, const std::vector<InputColumns>& columns) {
    store(model, columns);
}

} // namespace strata::catalog
