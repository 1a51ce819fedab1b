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
    return role_has_privilege(relid, GetUserId(), privilege);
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

bool role_has_privilege(Oid relid, Oid role, AclMode privilege) {
    return call([&] {
        bool missing = false;
        return pg_class_aclcheck_ext(relid, role, privilege, &missing) == ACLCHECK_OK && !missing;
    });
}

bool may_read_column(Oid relid, const std::string& column, Oid role) {
    return role_has_privilege(relid, role, ACL_SELECT) || call([&] {
               bool missing = false;
               const AttrNumber number = get_attnum(relid, column.c_str());
               return number != InvalidAttrNumber &&
                      pg_attribute_aclcheck_ext(relid, number, role, ACL_SELECT, &missing) ==
                          ACLCHECK_OK;
           });
}

// check_enable_rls() would answer differently within a foreign key's action.
bool may_see_all_rows(Oid source, Oid role) {
    const FormData_pg_class table = class_row(source);
    return !table.relrowsecurity || call([&] {
        return has_bypassrls_privilege(role) ||
               (!table.relforcerowsecurity && has_privs_of_role(role, table.relowner));
    });
}

} // namespace strata::pg
