#include "pg/dependencies.h"

#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/objectaddress.h>
#include <catalog/pg_cast.h>
#include <catalog/pg_depend.h>
#include <catalog/pg_operator.h>
#include <catalog/pg_policy.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_rewrite.h>
#include <catalog/pg_ts_config.h>
#include <catalog/pg_ts_dict.h>
#include <rewrite/rewriteSupport.h>
#include <utils/fmgroids.h>
#include <utils/syscache.h>
}

namespace strata::pg {
namespace {

std::vector<Object> direct_dependents(const Object& object) {
    Relation depend = nullptr;
    SysScanDesc scan = call([&] {
        ScanKeyData keys[3];
        ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(object.catalog));
        ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(object.id));
        ScanKeyInit(&keys[2], Anum_pg_depend_refobjsubid, BTEqualStrategyNumber, F_INT4EQ,
                    Int32GetDatum(object.column));
        depend = table_open(DependRelationId, AccessShareLock);
        return systable_beginscan(depend, DependReferenceIndexId, true, nullptr,
                                  object.column == 0 ? 2 : 3, keys);
    });
    std::vector<Object> found;
    while (HeapTuple tuple = call([&] { return systable_getnext(scan); })) {
        const auto* row = reinterpret_cast<Form_pg_depend>(GETSTRUCT(tuple));
        found.push_back({row->classid, row->objid, row->objsubid});
    }
    call([&] {
        systable_endscan(scan);
        table_close(depend, AccessShareLock);
    });
    return found;
}

Objects closure_of(Objects found, FunctionRef<std::vector<Object>(const Object&)> next) {
    for (std::vector<Object> pending(found.begin(), found.end()); !pending.empty();) {
        check_for_interrupts();
        const Object object = pending.back();
        pending.pop_back();
        for (const Object& other : next(object)) {
            if (found.insert(other).second) {
                pending.push_back(other);
            }
        }
    }
    return found;
}

void add_selected(std::vector<Object>& objects, Oid catalog, const char* query, Oid argument) {
    stream({.text = query, .args = {{OIDOID, argument}}}, [&](TupleTableSlot* row) {
        objects.push_back({catalog, DatumGetObjectId(row->tts_values[0])});
        return true;
    });
}

// pg_depend has a view's rule, and a table's policy, depend on what they read. It is the view or
// the table that others depend on.
std::vector<Object> dependents_or_holder(const Object& object) {
    std::vector<Object> found = direct_dependents(object);
    if (object.catalog == RewriteRelationId) {
        add_selected(found, RelationRelationId,
                     "SELECT ev_class FROM pg_rewrite WHERE oid = $1 AND ev_type = '1'", object.id);
    } else if (object.catalog == PolicyRelationId) {
        add_selected(found, RelationRelationId, "SELECT polrelid FROM pg_policy WHERE oid = $1",
                     object.id);
    }
    return found;
}

// Nothing if the relation is no view.
Query* query_of_view(Oid view) {
    const std::string text = stored_view_text(view);
    return text.empty() ? nullptr : call([&] {
        return linitial_node(Query, static_cast<List*>(stringToNode(text.c_str())));
    });
}

// A value of the type may be in another type, or in a table's column. And a reference to a table's
// whole row depends on the table, not on its row type.
std::vector<Object> holders_of_type(const Object& type) {
    std::vector<Object> found = direct_dependents(type);
    for (std::size_t n = found.size(); n-- > 0;) {
        if (found[n].catalog == RelationRelationId) {
            found[n] = {TypeRelationId, class_row(found[n].id).reltype};
        }
    }
    found.push_back({RelationRelationId, call([&] { return get_typ_typrelid(type.id); })});
    std::erase_if(found, [](const Object& object) { return object.id == InvalidOid; });
    return found;
}

// Empty for a kind of object that a function's body does not name.
std::string name_in_bodies(const Object& object) {
    switch (object.column == 0 ? object.catalog : InvalidOid) {
    case ProcedureRelationId:
        return catalog_text(PROCOID, object.id, Anum_pg_proc_proname);
    case OperatorRelationId:
        return catalog_text(OPEROID, object.id, Anum_pg_operator_oprname);
    case TypeRelationId:
        return catalog_text(TYPEOID, object.id, Anum_pg_type_typname);
    case RelationRelationId:
        return catalog_text(RELOID, object.id, Anum_pg_class_relname);
    case TSConfigRelationId:
        return catalog_text(TSCONFIGOID, object.id, Anum_pg_ts_config_cfgname);
    case TSDictionaryRelationId:
        return catalog_text(TSDICTOID, object.id, Anum_pg_ts_dict_dictname);
    default:
        return "";
    }
}

// An operator or a cast may be used with no token, by whatever has a value of its types.
void add_implicit_users(std::vector<Object>& found, const Object& object) {
    if (object.catalog == CastRelationId) {
        add_selected(found, TypeRelationId,
                     "SELECT t FROM pg_cast, unnest(ARRAY[castsource, casttarget]) t "
                     "WHERE oid = $1 AND t >= 16384",
                     object.id);
    } else if (object.catalog == OperatorRelationId) {
        add_selected(found, TypeRelationId,
                     "SELECT t FROM pg_operator, unnest(ARRAY[oprleft, oprright]) t "
                     "WHERE oid = $1 AND t >= 16384",
                     object.id);
    }
}

std::vector<Object> users_of_expression(const Object& object) {
    std::vector<Object> found = dependents_or_holder(object);
    const bool is_expression =
        object.catalog == RewriteRelationId || object.catalog == PolicyRelationId;
    std::erase_if(found, [&](const Object& other) {
        if (other.catalog == RelationRelationId) {
            return !is_expression || relation_kind(other.id) == RELKIND_MATVIEW;
        }
        return other.catalog != RewriteRelationId && other.catalog != PolicyRelationId &&
               other.catalog != ProcedureRelationId && other.catalog != OperatorRelationId &&
               other.catalog != TSConfigRelationId && other.catalog != CastRelationId;
    });
    add_implicit_users(found, object);
    return found;
}

} // namespace

Objects dropped_with(const Objects& objects) {
    return closure_of(objects, [](const Object& object) { return dependents_or_holder(object); });
}

Objects computed_from(const Objects& objects) {
    return closure_of(objects, [](const Object& object) {
        std::vector<Object> found = object.catalog == TypeRelationId ? holders_of_type(object)
                                                                     : users_of_expression(object);
        if (const std::string name = name_in_bodies(object); !name.empty()) {
            std::ranges::copy(functions_naming(name.c_str()), std::back_inserter(found));
        }
        return found;
    });
}

// This only chooses whose fingerprints to compare, so it may find too many.
std::vector<Object> functions_naming(const char* name) {
    std::vector<Object> found;
    stream({.text = R"(
        SELECT oid FROM pg_proc WHERE oid >= 16384 AND prolang NOT IN (12, 13)
          AND CASE WHEN strpos(lower(prosrc), lower($1)) = 0 THEN false
                   WHEN $1 ~ '^[[:alnum:]_]+$' THEN prosrc ~* ('[[:<:]]' || $1 || '[[:>:]]') ELSE true END)",
            .args = {Arg::parse(TEXTOID, name)}},
           [&](TupleTableSlot* row) {
               found.push_back({ProcedureRelationId, DatumGetObjectId(row->tts_values[0])});
               return true;
           });
    return found;
}

std::string catalog_text(int cache, Oid id, int column, std::string_view left_out) {
    std::string text = call([&]() -> const char* {
        HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(id));
        if (row == nullptr) {
            return "";
        }
        Relation catalog = table_open(row->t_tableOid, AccessShareLock);
        const Oid type = TupleDescAttr(RelationGetDescr(catalog), column - 1)->atttypid;
        table_close(catalog, AccessShareLock);
        Oid output = InvalidOid;
        bool is_varlena = false;
        getTypeOutputInfo(type == REGPROCOID ? OIDOID : type, &output, &is_varlena);
        bool is_null = false;
        const Datum value = SysCacheGetAttr(cache, row, column, &is_null);
        const char* printed = is_null ? "" : OidOutputFunctionCall(output, value);
        ReleaseSysCache(row);
        return printed;
    });
    std::erase_if(text, [&](char c) { return left_out.find(c) != std::string_view::npos; });
    return text;
}

std::string stored_view_text(Oid view) {
    return call([&]() -> const char* {
        HeapTuple rule = SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view),
                                         CStringGetDatum(ViewSelectRuleName));
        if (!HeapTupleIsValid(rule)) {
            return "";
        }
        bool is_null = false;
        const char* action = TextDatumGetCString(
            SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &is_null));
        ReleaseSysCache(rule);
        return action;
    });
}

std::string describe_object(const Object& object) {
    const ObjectAddress address{object.catalog, object.id, object.column};
    const char* text = call([&] { return getObjectDescription(&address, true); });
    return text == nullptr ? "a dropped object" : text;
}

bool reads_a_table(Oid view) {
    const Objects read = closure_of({{RelationRelationId, view}}, [](const Object& object) {
        std::vector<Object> found;
        Query* query =
            relation_kind(object.id) == RELKIND_VIEW ? query_of_view(object.id) : nullptr;
        for (Node* node : find_nodes(as_node(query), Depth::all_queries, [](Node* node) {
                 return IsA(node, RangeTblEntry) &&
                        castNode(RangeTblEntry, node)->rtekind == RTE_RELATION;
             })) {
            found.push_back({RelationRelationId, castNode(RangeTblEntry, node)->relid});
        }
        return found;
    });
    return std::ranges::any_of(read, [](const Object& object) {
        const char kind = relation_kind(object.id);
        return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
               kind == RELKIND_MATVIEW || kind == RELKIND_FOREIGN_TABLE;
    });
}

} // namespace strata::pg
