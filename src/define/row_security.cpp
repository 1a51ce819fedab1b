#include "define/row_security.h"

#include "model/access.h"
#include "pg/relation.h"
#include "storage/parts.h"

namespace strata {

void close_if_source_has_row_security(Oid model) {
    if (source_with_row_security(model) != InvalidOid) {
        revoke_grants(model);
        explain_row_security(model);
    }
}

void explain_row_security(Oid model) {
    const Oid source = source_with_row_security(model);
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
