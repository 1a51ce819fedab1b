#include "catalog/layers.h"

#include "catalog/table.h"
#include "catalog/update.h"

namespace strata::catalog {

std::optional<Layers> find_layers(Oid model, pg::SnapshotMode snapshot) {
    return awaits_update() ? std::nullopt : load_one<Layers>({model, snapshot});
}

void save_layers(const Layers& layers) {
    store(layers.model, std::vector{layers});
}

void erase_layers(Oid model) {
    take<Layers>({model});
}

} // namespace strata::catalog
