#include "pg/remote.h"

#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <catalog/pg_inherits.h>
#include <catalog/pg_namespace.h>
}

namespace strata::pg {

bool is_distributed(Oid relid) {
    return find_relation(PG_CATALOG_NAMESPACE, "pg_dist_partition") != InvalidOid &&
           select_value({.text = "SELECT 1 FROM pg_dist_partition WHERE logicalrelid = $1",
                         .args = {{OIDOID, relid}}});
}

bool has_remote_part(Oid relid) {
    const std::vector<Oid> parts =
        to_vector(call([&] { return find_all_inheritors(relid, NoLock, nullptr); }));
    return std::any_of(parts.begin(), parts.end(), [](Oid part) {
        return relation_kind(part) == RELKIND_FOREIGN_TABLE || is_distributed(part);
    });
}

} // namespace strata::pg
