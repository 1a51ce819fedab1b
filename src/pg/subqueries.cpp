#include "pg/subqueries.h"

#include "pg/nodes.h"

extern "C" {
#include <catalog/pg_operator.h>
#include <executor/executor.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace strata::pg {

// The text is parsed with an empty spool standing in for each query.
Query* prepare_over(Statement statement, const std::vector<NamedQuery>& queries) {
    for (const NamedQuery& named : queries) {
        statement.tables.emplace_back(
            named.first,
            Spool(call([&] { return ExecCleanTypeFromTL(named.second->targetList); }), 0));
    }
    Query* outer = prepare(statement);
    for (Node* node : find_nodes(as_node(outer), Depth::all_queries, [](Node* node) {
             return IsA(node, RangeTblEntry) &&
                    castNode(RangeTblEntry, node)->rtekind == RTE_NAMEDTUPLESTORE;
         })) {
        RangeTblEntry* entry = castNode(RangeTblEntry, node);
        const auto named =
            std::ranges::find(queries, std::string_view(entry->enrname), &NamedQuery::first);
        if (named != queries.end()) {
            entry->rtekind = RTE_SUBQUERY;
            entry->subquery =
                call([&] { return static_cast<Query*>(copyObjectImpl(named->second)); });
            entry->enrname = nullptr;
            entry->enrtuples = 0;
            entry->coltypes = entry->coltypmods = entry->colcollations = NIL;
            outer->hasRowSecurity |= named->second->hasRowSecurity;
        }
    }
    return outer;
}

// The parser does not take a domain over an enum for an enum.
std::optional<std::string> equality_operator(Oid type) {
    const char* text = call([&]() -> const char* {
        const Oid base = getBaseType(type);
        const Oid equality = lookup_type_cache(base, TYPECACHE_EQ_OPR)->eq_opr;
        if (equality == InvalidOid || (base != type && type_is_enum(base))) {
            return nullptr;
        }
        HeapTuple row = SearchSysCache1(OPEROID, ObjectIdGetDatum(equality));
        const auto* form = reinterpret_cast<Form_pg_operator>(GETSTRUCT(row));
        const char* name =
            psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)),
                     NameStr(form->oprname));
        ReleaseSysCache(row);
        return name;
    });
    return text == nullptr ? std::nullopt : std::optional<std::string>(text);
}

} // namespace strata::pg
