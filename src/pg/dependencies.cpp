#include "pg/dependencies.h"

#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/objectaddress.h>
#include <catalog/pg_depend.h>
#include <catalog/pg_operator.h>
#include <catalog/pg_policy.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_rewrite.h>
#include <catalog/pg_ts_config.h>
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

// Nothing for an object that is no rule or policy.
Node* expression_of(const Object& object) {
    const char* query =
        object.catalog == RewriteRelationId  ? "SELECT ev_action FROM pg_rewrite WHERE oid = $1"
        : object.catalog == PolicyRelationId ? "SELECT polqual FROM pg_policy WHERE oid = $1"
                                             : nullptr;
    const std::optional<std::string> text =
        query == nullptr ? std::nullopt
                         : select_value({.text = query, .args = {{OIDOID, object.id}}});
    return text ? call([&] { return static_cast<Node*>(stringToNode(text->c_str())); }) : nullptr;
}

// Nothing if the relation is no view.
Query* query_of_view(Oid view) {
    return call([&]() -> Query* {
        HeapTuple rule = SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view),
                                         CStringGetDatum(ViewSelectRuleName));
        if (!HeapTupleIsValid(rule)) {
            return nullptr;
        }
        bool is_null = false;
        char* action = TextDatumGetCString(
            SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &is_null));
        ReleaseSysCache(rule);
        return linitial_node(Query, static_cast<List*>(stringToNode(action)));
    });
}

} // namespace

Objects dropped_with(const Objects& objects) {
    return closure_of(objects, [](const Object& object) { return dependents_or_holder(object); });
}

Objects computed_from(const Objects& objects) {
    return closure_of(objects, [](const Object& object) {
        std::vector<Object> found = dependents_or_holder(object);
        if (object.catalog == ProcedureRelationId) {
            add_selected(
                found, ProcedureRelationId,
                "SELECT caller.oid FROM pg_proc callee, pg_proc caller "
                "WHERE callee.oid = $1 AND caller.oid >= 16384 AND caller.prosrc ~* "
                "(E'\\\\m' || regexp_replace(callee.proname, '[^[:alnum:]_]', '.', 'g') || '\"?[[:space:]]*[(]')",
                object.id);
        }
        const bool is_expression =
            object.catalog == RewriteRelationId || object.catalog == PolicyRelationId;
        std::erase_if(found, [&](const Object& other) {
            if (other.catalog == RelationRelationId) {
                return !is_expression || relation_kind(other.id) == RELKIND_MATVIEW;
            }
            return other.catalog != RewriteRelationId && other.catalog != PolicyRelationId &&
                   other.catalog != ProcedureRelationId && other.catalog != OperatorRelationId &&
                   other.catalog != TSConfigRelationId;
        });
        return found;
    });
}

std::set<Oid> types_holding(Oid type) {
    const Objects holders = closure_of({{TypeRelationId, type}}, [](const Object& object) {
        std::vector<Object> found;
        for (const Object& other : direct_dependents(object)) {
            if (other.catalog == TypeRelationId) {
                found.push_back(other);
            } else if (other.catalog == RelationRelationId && other.column != 0) {
                found.push_back({TypeRelationId, class_row(other.id).reltype});
            }
        }
        return found;
    });
    std::set<Oid> types;
    for (const Object& holder : holders) {
        types.insert(holder.id);
    }
    types.erase(InvalidOid);
    return types;
}

// A reference to a whole row depends on the table, not on its row type, and a reference to a column
// on the column alone.
Objects expressions_with(const std::set<Oid>& types, FunctionRef<bool(Node*)> test) {
    Objects origins;
    for (const Oid type : types) {
        origins.insert({TypeRelationId, type});
        if (const Oid table = call([&] { return get_typ_typrelid(type); }); table != InvalidOid) {
            origins.insert({RelationRelationId, table});
        }
    }
    Objects found = computed_from(origins);
    std::erase_if(found, [&](const Object& object) {
        return find_nodes(expression_of(object), Depth::all_queries, test).empty();
    });
    return found;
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

bool is_stand_in(Oid view) {
    const Query* query = query_of_view(view);
    return query != nullptr && query->jointree->fromlist == NIL &&
           query->setOperations == nullptr && !query->hasSubLinks &&
           find_nodes(as_node(query->targetList), Depth::this_query, [](Node* node) {
               return IsA(node, Const) && castNode(Const, node)->constisnull;
           }).size() == static_cast<std::size_t>(list_length(query->targetList));
}

} // namespace strata::pg
