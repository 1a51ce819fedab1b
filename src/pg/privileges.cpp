#include "pg/privileges.h"

#include "pg/compat.h"
#include "pg/relation.h"

extern "C" {
#include <utils/acl.h>
}

namespace strata::pg {

bool is_owner(Oid relid) {
    return relation_kind(relid) != '\0' &&
           call([&] { return compat::owns_relation(relid, GetUserId()); });
}

bool has_privilege(Oid relid, AclMode privilege) {
    return call([&] {
        bool missing = false;
        return pg_class_aclcheck_ext(relid, GetUserId(), privilege, &missing) == ACLCHECK_OK &&
               !missing;
    });
}

bool may_read_any_column(Oid relid) {
    return has_privilege(relid, ACL_SELECT) || call([&] {
               return pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) ==
                      ACLCHECK_OK;
           });
}

void require_owner(Oid relid) {
    if (!is_owner(relid)) {
        raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
               .message = fmt("must be owner of table {}", name_of(relid)),
               .hint = "Run this as the owner, or as a member of the owning role."});
    }
}

} // namespace strata::pg
