#include "read/layer_list.h"

#include "catalog/layers.h"
#include "keys/split.h"
#include "layers/layered_query.h"
#include "model/access.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "query/descriptions.h"

extern "C" {
#include <utils/ruleutils.h>
}

namespace strata {
namespace {

ListedLayer describe_layer(const layers::Step& layer) {
    Query* copy = layer.query.copy_of_query();
    const pg::TextRow size =
        pg::select_rows({.text = fmt("SELECT count(*), pg_total_relation_size($1) FROM {}",
                                     pg::sql_name(layer.model.id())),
                         .args = {{OIDOID, layer.model.id()}},
                         .snapshot = SnapshotMode::statement})
            .front();
    ListedLayer listed{pg::call([&] { return pg_get_querydef(copy, true); }),
                       {},
                       std::stoll(size[0].value()),
                       std::stoll(size[1].value_or("0"))};
    const Split split(layer.model, layer.query);
    for (const AttrNumber position : split.key()) {
        listed.key.push_back(layer.model.columns().name(position));
    }
    return listed;
}

} // namespace

std::vector<ListedLayer> list_layers(const Model& model) {
    std::vector<ListedLayer> listed;
    const auto record = catalog::find_layers(model.id(), SnapshotMode::statement);
    if (!record || record->tables.empty() || !model.definition.stored_query ||
        !pg::is_owner(model.id())) {
        return listed;
    }
    as_owner(model.definition, [&] {
        if (const auto layered =
                layers::find_filled_layers(model, description_of(model.definition))) {
            std::ranges::transform(layered->layers(), std::back_inserter(listed), describe_layer);
        }
    });
    return listed;
}

} // namespace strata
