#include "pg/remote.h"

#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/session.h"
#include "pg/text.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_namespace.h>
#include <executor/spi.h>
#include <utils/fmgroids.h>
}

namespace strata::pg {
namespace {

// The table in which Citus lists those that it manages. InvalidOid without Citus.
Oid citus_tables() {
    return find_relation(PG_CATALOG_NAMESPACE, "pg_dist_partition");
}

// Citus passes a SET LOCAL command on to the workers. The search path stays here: its value is not
// a literal, and Citus qualifies the names that it sends.
void send_settings(bool to_default) {
    for (const auto& [name, value] : settings_of_role()) {
        if (std::string_view(name) != "search_path") {
            const std::string command =
                fmt("SET LOCAL {} TO {}", name, to_default ? "DEFAULT" : literal(value));
            call([&] {
                SPI_connect();
                SPI_execute(command.c_str(), false, 0);
                SPI_finish();
            });
        }
    }
}

// If that table has a row for the relation, calls a guarded body with it.
void with_citus_row(Oid relid, FunctionRef<void(Relation, HeapTuple)> body) {
    const Oid list = citus_tables();
    if (list == InvalidOid) {
        return;
    }
    const Oid index = find_relation(PG_CATALOG_NAMESPACE, "pg_dist_partition_logical_relid_index");
    call([&] {
        ScanKeyData key;
        ScanKeyInit(&key, get_attnum(list, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(relid));
        Relation table = table_open(list, AccessShareLock);
        SysScanDesc scan = systable_beginscan(table, index, true, nullptr, 1, &key);
        if (HeapTuple row = systable_getnext(scan)) {
            body(table, row);
        }
        systable_endscan(scan);
        table_close(table, AccessShareLock);
    });
}

} // namespace

bool has_citus() {
    return citus_tables() != InvalidOid;
}

bool is_distributed(Oid relid) {
    bool found = false;
    with_citus_row(relid, [&](Relation, HeapTuple) { found = true; });
    return found;
}

// Citus stores the column as a Var. A reference table has none.
std::optional<AttrNumber> distribution_column(Oid relid) {
    std::optional<AttrNumber> column;
    with_citus_row(relid, [&](Relation table, HeapTuple row) {
        bool is_null = true;
        const Datum key = heap_getattr(row, get_attnum(RelationGetRelid(table), "partkey"),
                                       RelationGetDescr(table), &is_null);
        if (!is_null) {
            column = static_cast<Var*>(stringToNode(TextDatumGetCString(key)))->varattno;
        }
    });
    return column;
}

bool has_remote_part(Oid relid) {
    const std::vector<Oid> members =
        to_vector(call([&] { return find_all_inheritors(relid, NoLock, nullptr); }));
    return std::any_of(members.begin(), members.end(), [](Oid member) {
        return relation_kind(member) == RELKIND_FOREIGN_TABLE || is_distributed(member);
    });
}

// A function that is not built in may read a distributed table too.
bool must_send_settings(Query* query) {
    if (!has_citus() || settings_of_role().empty()) {
        return false;
    }
    const auto is_table_or_function = [](Node* node) {
        return (IsA(node, RangeTblEntry) &&
                castNode(RangeTblEntry, node)->rtekind == RTE_RELATION) ||
               (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid >= FirstNormalObjectId);
    };
    return std::ranges::any_of(
        find_nodes(as_node(query), Depth::all_queries, is_table_or_function), [](Node* node) {
            return IsA(node, FuncExpr) || is_distributed(castNode(RangeTblEntry, node)->relid);
        });
}

// Citus sends settings only within a transaction block, and a subtransaction counts as one. The
// workers would keep them until the caller's transaction ends, so they are reset afterwards.
void with_settings_sent(Body body) {
    MemoryContext memory = CurrentMemoryContext;
    std::optional<Error> raised;
    const std::optional<Report> failure = attempt([&] {
        const Override<MemoryContext> same_memory(CurrentMemoryContext, memory);
        try {
            with_settings({{"citus.propagate_set_commands", "local"},
                           {"citus.select_opens_transaction_block", "on"}},
                          [&] {
                              send_settings(false);
                              body();
                              send_settings(true);
                          });
        } catch (const Error& error) {
            raised = error; // which has more to it than a Report does
            throw;
        }
    });
    if (raised) {
        throw Error{raised->data};
    }
    if (failure) {
        raise(*failure);
    }
}

} // namespace strata::pg
