#include "model/lost_inputs.h"

#include "pg/dependencies.h"
#include "pg/relation.h"

namespace strata {

bool has_lost_inputs(const catalog::Definition& definition,
                     const std::vector<catalog::Input>& inputs) {
    return inputs.empty() && definition.stored_query && pg::reads_a_table(*definition.stored_query);
}

void refuse_lost_inputs(const catalog::Definition& definition,
                        const std::vector<catalog::Input>& inputs) {
    if (has_lost_inputs(definition, inputs)) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("model \"{}\" has lost its inputs", pg::name_of(definition.model)),
             .detail =
                 "Its query reads tables that the catalog does not list, as after a restore that could not load strata.catalog_inputs.",
             .hint = fmt(
                 "Run SELECT strata.alter_model(model, query) FROM strata.models WHERE model = {}::regclass. "
                 "Then repeat any calls of strata.set_input() and strata.set_frontier().",
                 pg::regclass_literal(definition.model))});
    }
}

} // namespace strata
