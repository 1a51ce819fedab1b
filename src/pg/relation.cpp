#include "pg/relation.h"

#include "pg/compat.h"
#include "pg/sql.h"

extern "C" {
#include <access/genam.h>
#include <access/relation.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/namespace.h>
#include <catalog/partition.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_namespace.h>
#include <utils/fmgroids.h>
#include <utils/regproc.h>
#include <utils/ruleutils.h>
#include <utils/syscache.h>
#include <utils/varlena.h>
}

namespace strata::pg {
namespace {

int position_of(TupleDesc columns, const char* name) {
    for (int i = 0; i < columns->natts; ++i) {
        const auto* column = TupleDescAttr(columns, i);
        if (!column->attisdropped && strcmp(NameStr(column->attname), name) == 0) {
            return i + 1;
        }
    }
    return 0;
}

// One column of the rows of pg_inherits that have the relation in the index's first.
std::vector<Oid> scan_inherits(Oid index, AttrNumber key_column, Oid relid,
                               Oid FormData_pg_inherits::*wanted) {
    return to_vector(call([&] {
        Relation inherits = table_open(InheritsRelationId, AccessShareLock);
        ScanKeyData key;
        ScanKeyInit(&key, key_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
        SysScanDesc scan = systable_beginscan(inherits, index, true, nullptr, 1, &key);
        List* found = NIL;
        while (HeapTuple row = systable_getnext(scan)) {
            found = lappend_oid(found, reinterpret_cast<Form_pg_inherits>(GETSTRUCT(row))->*wanted);
        }
        systable_endscan(scan);
        table_close(inherits, AccessShareLock);
        return found;
    }));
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
    const FormData_pg_class row = class_row(relid);
    return row.oid == InvalidOid ? std::to_string(relid) : NameStr(row.relname);
}

std::string sql_name(Oid relid) {
    const Oid schema = schema_of(relid);
    if (schema == InvalidOid) {
        raise({.code = ERRCODE_UNDEFINED_TABLE,
               .message = fmt("relation with OID {} does not exist", relid),
               .hint = "It may have been dropped concurrently. Try again."});
    }
    return sql_name(schema, name_of(relid));
}

std::string sql_name(Oid schema, const std::string& name) {
    return call(
        [&] { return quote_qualified_identifier(get_namespace_name(schema), name.c_str()); });
}

std::string regclass_literal(Oid relid) {
    return literal(value_text(ObjectIdGetDatum(relid), REGCLASSOID));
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

Oid parent_of(Oid relid) {
    if (!class_row(relid).relispartition || relation_kind(relid) == RELKIND_INDEX) {
        return InvalidOid;
    }
    return call([&] { return get_partition_parent(relid, true); });
}

std::vector<Oid> parents_of(Oid relid) {
    return scan_inherits(InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, relid,
                         &FormData_pg_inherits::inhparent);
}

std::vector<Oid> committed_children(Oid relid) {
    call([] { InvalidateCatalogSnapshot(); });
    return scan_inherits(InheritsParentIndexId, Anum_pg_inherits_inhparent, relid,
                         &FormData_pg_inherits::inhrelid);
}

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
    List* parts = NIL;
    if (!call([&] { return SplitIdentifierString(pstrdup(name.c_str()), '.', &parts); }) ||
        parts == NIL || *static_cast<char*>(llast(parts)) == '\0') {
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

TupleDesc columns_of(Oid relid) {
    TupleDesc columns = nullptr;
    with_relation(relid, AccessShareLock, [&](Relation relation) {
        columns = CreateTupleDescCopy(RelationGetDescr(relation));
    });
    return columns;
}

std::string column_name(TupleDesc columns, int position) {
    return NameStr(TupleDescAttr(columns, position - 1)->attname);
}

std::string column_name(Oid relid, int position) {
    return call([&] { return get_attname(relid, static_cast<AttrNumber>(position), false); });
}

Oid column_type(Oid relid, int position) {
    return call([&] { return get_atttype(relid, static_cast<AttrNumber>(position)); });
}

std::string column_type_sql(TupleDesc columns, int position) {
    const auto* column = TupleDescAttr(columns, position - 1);
    return call([&] {
        char* type = format_type_with_typemod(column->atttypid, column->atttypmod);
        if (column->attcollation == InvalidOid ||
            column->attcollation == get_typcollation(column->atttypid)) {
            return type;
        }
        return psprintf("%s COLLATE %s", type, generate_collation_name(column->attcollation));
    });
}

std::string type_name(Oid type) {
    return call([&] { return format_type_be(type); });
}

std::string column_list(TupleDesc columns, const std::string& prefix) {
    std::vector<std::string> names;
    for (int position = 1; position <= columns->natts; ++position) {
        if (!TupleDescAttr(columns, position - 1)->attisdropped) {
            names.push_back(prefix + quoted(column_name(columns, position)));
        }
    }
    return join(names, ", ");
}

int find_column(TupleDesc columns, const std::string& name, const std::string& of_what) {
    const int position = call([&] {
        List* parsed = NIL;
        const int exact = position_of(columns, name.c_str());
        if (exact != 0 || !SplitIdentifierString(pstrdup(name.c_str()), '.', &parsed) ||
            list_length(parsed) != 1) {
            return exact;
        }
        return position_of(columns, static_cast<char*>(linitial(parsed)));
    });
    if (position == 0) {
        raise({.code = ERRCODE_UNDEFINED_COLUMN,
               .message = fmt("column \"{}\" is not a column of {}", name, of_what),
               .hint = fmt("Name one of: {}.", column_list(columns))});
    }
    return position;
}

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
