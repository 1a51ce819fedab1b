#include "define/forget.h"

#include "capture/marks.h"
#include "pg/relation.h"
#include "pg/storage.h"
#include "storage/layer_tables.h"
#include "tracking/tracking.h"

namespace strata {
namespace {

void drop_if_exists(const std::optional<Oid>& relid) {
    if (relid && pg::relation_kind(*relid) != '\0') {
        pg::drop_relation(*relid);
    }
}

} // namespace

void forget_model(const catalog::Definition& definition) {
    const std::vector<catalog::Input> inputs = catalog::inputs_of(definition.model);
    for (const catalog::Audit& audit : catalog::audits_of(definition.model)) {
        drop_if_exists(audit.stored_query);
    }
    drop_if_exists(definition.stored_query);
    drop_if_exists(definition.history_table);
    drop_layers(definition.model);
    capture::forget_marks(definition.model);
    catalog::erase_model(definition.model);

    for (const catalog::Input& input : inputs) {
        if (input.tracked && !catalog::is_model(input.input)) {
            tracking::update(input.input);
        }
    }
}

} // namespace strata
