#include "storage/parts.h"

#include "pg/inherits.h"
#include "pg/relation.h"
#include "pg/shards.h"
#include "pg/sql.h"

extern "C" {
#include <catalog/pg_inherits.h>
#include <commands/tablecmds.h>
#include <utils/acl.h>
#include <utils/array.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

// Who has been granted anything on the relation, as REVOKE names them.
std::vector<std::string> grantees_of(Oid relid) {
    const Acl* acl = pg::call([&]() -> Acl* {
        HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
        if (!HeapTupleIsValid(tuple)) {
            return nullptr;
        }
        bool is_null = false;
        const Datum value = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &is_null);
        Acl* copy = is_null ? nullptr : DatumGetAclPCopy(value);
        ReleaseSysCache(tuple);
        return copy;
    });
    std::vector<std::string> names;
    for (int i = 0; acl != nullptr && i < ACL_NUM(acl); ++i) {
        const Oid role = ACL_DAT(acl)[i].ai_grantee;
        if (role == ACL_ID_PUBLIC) {
            names.emplace_back("PUBLIC");
        } else if (role != pg::owner_of(relid)) {
            names.push_back(pg::quoted(pg::role_name(role)));
        }
    }
    return names;
}

} // namespace

std::vector<Oid> parts_of(const catalog::Definition& definition) {
    std::vector<Oid> found = pg::to_vector(
        pg::call([&] { return find_inheritance_children(definition.model, NoLock); }));
    found.push_back(definition.stored_query.value_or(InvalidOid));
    found.push_back(definition.history_table.value_or(InvalidOid));
    for (const auto& audit : catalog::audits_of(definition.model)) {
        found.push_back(audit.stored_query.value_or(InvalidOid));
    }
    std::erase_if(found, [](Oid relid) { return pg::relation_kind(relid) == '\0'; });
    return found;
}

Oid model_of_table(Oid table) {
    if (catalog::is_model(table)) {
        return table;
    }
    if (const Oid parent = pg::parent_of(table); parent != InvalidOid) {
        return catalog::is_model(parent) ? parent : InvalidOid;
    }
    if (pg::class_row(table).relhastriggers) {
        for (const auto& definition : catalog::all_definitions()) {
            if (definition.history_table == table) {
                return definition.model;
            }
        }
    }
    return InvalidOid;
}

void sync_part(Oid part, Oid model) {
    const FormData_pg_class wanted = pg::class_row(model);
    const FormData_pg_class actual = pg::class_row(part);
    if (actual.relnamespace != wanted.relnamespace) {
        const char* schema = pg::call([&] { return get_namespace_name(wanted.relnamespace); });
        pg::execute_ddl(
            fmt("ALTER TABLE {} SET SCHEMA {}", pg::sql_name(part), pg::quoted(schema)));
    }
    give_to_owner_of(part, model);
    pg::as_role(wanted.relowner, {}, [&] {
        // With no policy, this hides every row from a role that needs no grant, such as
        // pg_read_all_data. Reads through the model obey the model's policies alone.
        if (actual.relkind == RELKIND_RELATION && actual.relrowsecurity != wanted.relrowsecurity) {
            pg::execute_ddl(fmt("ALTER TABLE {} {} ROW LEVEL SECURITY", pg::sql_name(part),
                                wanted.relrowsecurity ? "ENABLE" : "DISABLE"));
        }
        revoke_grants(part);
    });
}

void give_to_owner_of(Oid relid, Oid model) {
    const Oid owner = pg::owner_of(model);
    if (pg::owner_of(relid) == owner) {
        return;
    }
    if (pg::is_on_workers(relid)) {
        pg::execute_ddl(fmt("ALTER TABLE {} OWNER TO {}", pg::sql_name(relid),
                            pg::quoted(pg::role_name(owner))));
    } else {
        pg::call([&] {
            ATExecChangeOwner(relid, owner, true, AccessExclusiveLock);
            CommandCounterIncrement();
        });
    }
}

void revoke_grants(Oid relid) {
    const std::vector<std::string> grantees = grantees_of(relid);
    if (!grantees.empty()) {
        pg::execute_ddl(
            fmt("REVOKE ALL ON {} FROM {} CASCADE", pg::sql_name(relid), join(grantees, ", ")));
    }
}

void require_same_owner(Oid model, Oid part) {
    if (pg::owner_of(part) != pg::owner_of(model)) {
        pg::raise(
            {.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
             .message = fmt("\"{}\" does not have the same owner as its model \"{}\"",
                            pg::name_of(part), pg::name_of(model)),
             .hint = fmt("Check what it holds. Then ALTER TABLE {} OWNER TO {} gives "
                         "everything that belongs to the model one owner.",
                         pg::sql_name(model), pg::quoted(pg::role_name(pg::owner_of(model))))});
    }
}

} // namespace strata
