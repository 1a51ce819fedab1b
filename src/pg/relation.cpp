#include "pg/relation.h"

#include "pg/text.h"

extern "C" {
#include <access/relation.h>
#include <access/transam.h>
#include <catalog/namespace.h>
#include <commands/defrem.h>
#include <utils/catcache.h>
#include <utils/regproc.h>
#include <utils/syscache.h>
#include <utils/varlena.h>
}

namespace strata::pg {
namespace {

// Guarded. Whether another schema has a relation of this name. Temporary ones come and go, and the
// system's are not mistaken for a user's.
bool has_namesake(const FormData_pg_class& row) {
    CatCList* named = SearchSysCacheList1(RELNAMENSP, NameGetDatum(&row.relname));
    bool found = false;
    for (int n = 0; n < named->n_members; ++n) {
        const auto* other = reinterpret_cast<Form_pg_class>(GETSTRUCT(&named->members[n]->tuple));
        found = found || (other->oid != row.oid && other->oid >= FirstNormalObjectId &&
                          other->relpersistence != RELPERSISTENCE_TEMP &&
                          other->relnamespace != get_namespace_oid("strata", true));
    }
    ReleaseSysCacheList(named);
    return found;
}

// A table that is being built to take another's place is known to the user by that one's name.
Oid as_known(Oid relid) {
    const Oid original = class_row(relid).relrewrite;
    return original != InvalidOid && relation_kind(original) != '\0' ? original : relid;
}

} // namespace

FormData_pg_class class_row(Oid relid) {
    FormData_pg_class row{};
    call([&] {
        HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
        if (HeapTupleIsValid(tuple)) {
            memcpy(&row, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
            ReleaseSysCache(tuple);
        }
    });
    return row;
}

char relation_kind(Oid relid) {
    return class_row(relid).relkind;
}

Oid owner_of(Oid relid) {
    return class_row(relid).relowner;
}

Oid schema_of(Oid relid) {
    return class_row(relid).relnamespace;
}

double estimated_rows(Oid relid) {
    return class_row(relid).reltuples;
}

std::string name_of(Oid relid) {
    const FormData_pg_class row = class_row(as_known(relid));
    if (row.oid == InvalidOid) {
        return std::to_string(relid);
    }
    const char* schema =
        call([&] { return has_namesake(row) ? get_namespace_name(row.relnamespace) : nullptr; });
    return schema == nullptr ? NameStr(row.relname) : fmt("{}.{}", schema, NameStr(row.relname));
}

std::string sql_name(Oid relid) {
    const Oid schema = schema_of(relid);
    if (schema == InvalidOid) {
        raise({.code = ERRCODE_UNDEFINED_TABLE,
               .message = fmt("relation with OID {} does not exist", relid),
               .hint = "It may have been dropped concurrently. Try again."});
    }
    const FormData_pg_class row = class_row(relid);
    return sql_name(schema, NameStr(row.relname));
}

std::string sql_name(Oid schema, const std::string& name) {
    return call(
        [&] { return quote_qualified_identifier(get_namespace_name(schema), name.c_str()); });
}

std::string regclass_literal(Oid relid) {
    return literal(value_text(ObjectIdGetDatum(as_known(relid)), REGCLASSOID));
}

std::string unused_name(Oid relid, const std::string& suffix) {
    const FormData_pg_class row = class_row(relid);
    return call([&] {
        return ChooseRelationName(NameStr(row.relname), nullptr, suffix.c_str(), row.relnamespace,
                                  false);
    });
}

Oid find_relation(Oid schema, const std::string& name) {
    return call([&] { return get_relname_relid(name.c_str(), schema); });
}

std::string role_name(Oid role) {
    return call([&] { return GetUserNameFromId(role, false); });
}

std::vector<Oid> to_vector(const List* oids) {
    std::vector<Oid> result(list_length(oids));
    for (int i = 0; i < list_length(oids); ++i) {
        result[i] = list_nth_oid(oids, i);
    }
    return result;
}

NewName place_new_relation(const std::string& name) {
    List* names = NIL;
    if (!call([&] { return SplitIdentifierString(pstrdup(name.c_str()), '.', &names); }) ||
        names == NIL || *static_cast<char*>(llast(names)) == '\0') {
        raise({.code = ERRCODE_INVALID_NAME,
               .message = fmt("\"{}\" is not a valid name", name),
               .hint =
                   "Write it as in CREATE TABLE: name or schema.name, in double quotes if it has "
                   "spaces or capitals."});
    }
    Oid existing = InvalidOid;
    RangeVar* relation = call([&] {
        return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name.c_str())));
    });
    const Oid schema =
        call([&] { return RangeVarGetAndCheckCreationNamespace(relation, NoLock, &existing); });
    if (relation->relpersistence == RELPERSISTENCE_TEMP) {
        raise({.code = ERRCODE_FEATURE_NOT_SUPPORTED,
               .message = fmt("\"{}\" cannot be temporary", relation->relname),
               .hint = "Create it in a permanent schema."});
    }
    return {schema, relation->relname, existing};
}

void with_relation(Oid relid, LOCKMODE lock, FunctionRef<void(Relation)> body) {
    call([&] {
        Relation relation = relation_open(relid, lock);
        body(relation);
        relation_close(relation, NoLock);
    });
}

} // namespace strata::pg
