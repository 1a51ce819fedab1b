#include "pg/privileges.h"

#include "pg/columns.h"
#include "pg/compat.h"
#include "pg/relation.h"

extern "C" {
#include <access/table.h>
#include <catalog/dependency.h>
#include <catalog/indexing.h>
#include <utils/acl.h>
#include <utils/syscache.h>
}

namespace strata::pg {
namespace {

// Guarded. Column 0 is the relation itself.
HeapTuple row_with_acl(Oid relid, AttrNumber column) {
    HeapTuple row =
        column == 0 ? SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid))
                    : SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(column));
    if (!HeapTupleIsValid(row)) {
        elog(ERROR, "cache lookup failed for column %d of relation %u", column, relid);
    }
    return row;
}

// Guarded. GRANT could not do this: only a grantor can grant in its own name.
void copy_acl(Oid from, AttrNumber from_column, Oid to, AttrNumber to_column, Oid owner) {
    Relation catalog =
        table_open(to_column == 0 ? RelationRelationId : AttributeRelationId, RowExclusiveLock);
    TupleDesc shape = RelationGetDescr(catalog);
    int field = to_column == 0 ? Anum_pg_class_relacl : Anum_pg_attribute_attacl;
    HeapTuple row = row_with_acl(to, to_column);
    bool had_none = false;
    bool gets_none = false;
    const Datum had = heap_getattr(row, field, shape, &had_none);
    Datum gets = heap_getattr(row_with_acl(from, from_column), field, shape, &gets_none);

    Oid* old_roles = nullptr;
    Oid* new_roles = nullptr;
    const int old_count = aclmembers(had_none ? nullptr : DatumGetAclP(had), &old_roles);
    const int new_count = aclmembers(gets_none ? nullptr : DatumGetAclP(gets), &new_roles);
    CatalogTupleUpdate(catalog, &row->t_self,
                       heap_modify_tuple_by_cols(row, shape, 1, &field, &gets, &gets_none));
    updateAclDependencies(RelationRelationId, to, to_column, owner, old_count, old_roles, new_count,
                          new_roles);
    table_close(catalog, RowExclusiveLock);
    CommandCounterIncrement();
}

} // namespace

bool is_owner(Oid relid) {
    return relation_kind(relid) != '\0' &&
           call([&] { return compat::owns_relation(relid, GetUserId()); });
}

bool has_privilege(Oid relid, AclMode privilege) {
    return role_has_privilege(relid, GetUserId(), privilege);
}

bool may_read_any_column(Oid relid) {
    const auto may_read_one = [&] {
        return pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) ==
               ACLCHECK_OK;
    };
    return has_privilege(relid, ACL_SELECT) || (relation_kind(relid) != '\0' && call(may_read_one));
}

void require_owner(Oid relid) {
    if (!is_owner(relid)) {
        raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
               .message = fmt("must be owner of table {}", name_of(relid)),
               .hint = "Run this as the owner, or as a member of the owning role."});
    }
}

void copy_privileges(Oid from, Oid to) {
    const Oid owner = owner_of(to);
    TupleDesc columns = columns_of(to);
    call([&] {
        copy_acl(from, 0, to, 0, owner);
        for (int i = 0; i < columns->natts; ++i) {
            const auto* column = TupleDescAttr(columns, i);
            if (const AttrNumber source = get_attnum(from, NameStr(column->attname)); source > 0) {
                copy_acl(from, source, to, column->attnum, owner);
            }
        }
    });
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
