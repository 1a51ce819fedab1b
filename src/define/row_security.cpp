#include "define/row_security.h"

#include "model/access.h"
#include "pg/relation.h"
#include "query/function_bodies.h"
#include "storage/parts.h"

namespace strata {
namespace {

// A table with row security that the model reads, also in a function or through other models; or
// InvalidOid.
Oid find_secured_source(Oid model) {
    std::set<Oid> seen{model};
    for (std::vector<Oid> pending{model}; !pending.empty();) {
        const std::optional<catalog::Definition> definition =
            catalog::find_definition(pending.back());
        pending.pop_back();
        if (!definition) {
            continue;
        }
        std::set<Oid> sources;
        if (definition->stored_query) {
            // An upstream model whose query cannot be loaded must not stop this one.
            pg::attempt([&] {
                as_owner(*definition, [&] {
                    sources = follow_function_bodies(description_of(*definition)).relations;
                });
            });
        }
        for (const catalog::Input& input : catalog::inputs_of(definition->model)) {
            sources.insert(input.input);
        }
        for (const Oid source : sources) {
            if (pg::class_row(source).relrowsecurity) {
                return source;
            }
            if (seen.insert(source).second) {
                pending.push_back(source);
            }
        }
    }
    return InvalidOid;
}

} // namespace

void close_if_source_has_row_security(Oid model) {
    if (find_secured_source(model) != InvalidOid) {
        revoke_grants(model);
        explain_row_security(model);
    }
}

void explain_row_security(Oid model) {
    const Oid source = find_secured_source(model);
    if (source == InvalidOid) {
        return;
    }
    const std::string table = pg::sql_name(model);
    pg::notice(
        {.message = fmt("model \"{}\" takes no default privileges, because \"{}\" has row security",
                        pg::name_of(model), pg::name_of(source)),
         .detail =
             "It holds all that its owner may see, and that table's policies do not apply to it.",
         .hint =
             fmt("To share it: ALTER TABLE {} ENABLE ROW LEVEL SECURITY; CREATE POLICY ... ON {} "
                 "USING (...); GRANT SELECT ON {} TO ...",
                 table, table, table)});
}

} // namespace strata
