#include "pg/spools_as_values.h"

#include "pg/columns.h"
#include "pg/nodes.h"
#include "pg/remote.h"
#include "pg/text.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <parser/analyze.h>
#include <tcop/tcopprot.h>
#include <utils/datum.h>
}

namespace strata::pg {
namespace {

std::vector<RangeTblEntry*> entries_of_kind(Query* query, RTEKind kind) {
    std::vector<RangeTblEntry*> entries;
    for (Node* node : find_nodes(as_node(query), Depth::all_queries, [&](Node* node) {
             return IsA(node, RangeTblEntry) && castNode(RangeTblEntry, node)->rtekind == kind;
         })) {
        entries.push_back(castNode(RangeTblEntry, node));
    }
    return entries;
}

// Guarded.
List* constants_of(TupleTableSlot* row, TupleDesc columns) {
    List* values = NIL;
    for (int n = 0; n < columns->natts; ++n) {
        const auto* column = TupleDescAttr(columns, n);
        const bool is_null = row->tts_isnull[n];
        const Datum value =
            is_null ? 0 : datumCopy(row->tts_values[n], column->attbyval, column->attlen);
        values =
            lappend(values, makeConst(column->atttypid, column->atttypmod, column->attcollation,
                                      column->attlen, value, is_null, column->attbyval));
    }
    return values;
}

// A VALUES list cannot be empty, so it is parsed with a row of NULLs, which stays if need be.
Query* values_query(Spool rows) {
    TupleDesc columns = rows.columns();
    std::vector<std::string> nulls;
    for (int position = 1; position <= columns->natts; ++position) {
        nulls.push_back("NULL::" + column_type_sql(columns, position));
    }
    const std::string text =
        fmt("SELECT * FROM (VALUES ({})) AS spool ({}) WHERE {}", join(nulls, ", "),
            column_list(columns), rows.rows() > 0 ? "true" : "false");
    Query* query = call([&] {
        return parse_analyze_fixedparams(linitial_node(RawStmt, pg_parse_query(text.c_str())),
                                         text.c_str(), nullptr, 0, nullptr);
    });
    List* lists = NIL;
    MemoryContext memory = CurrentMemoryContext;
    rows([&](TupleTableSlot* row) {
        MemoryContext per_row = MemoryContextSwitchTo(memory);
        lists = lappend(lists, constants_of(row, columns));
        MemoryContextSwitchTo(per_row);
        return true;
    });
    if (lists != NIL) {
        entries_of_kind(query, RTE_VALUES).front()->values_lists = lists;
    }
    return query;
}

} // namespace

void inline_spools_for_citus(Query* query, const std::vector<NamedSpool>& spools) {
    if (spools.empty() || !has_citus() ||
        std::ranges::none_of(entries_of_kind(query, RTE_RELATION), is_distributed,
                             &RangeTblEntry::relid)) {
        return;
    }
    for (RangeTblEntry* entry : entries_of_kind(query, RTE_NAMEDTUPLESTORE)) {
        for (const auto& [name, rows] : spools) {
            if (strcmp(name, entry->enrname) == 0) {
                entry->subquery = values_query(rows);
            }
        }
        entry->rtekind = RTE_SUBQUERY;
        entry->enrname = nullptr;
        entry->coltypes = entry->coltypmods = entry->colcollations = NIL;
    }
}

} // namespace strata::pg
