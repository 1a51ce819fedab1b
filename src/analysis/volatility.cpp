// What a query's result depends on besides the rows of its inputs.

#include <set>

#include "analysis/builtin.h"
#include "analysis/previous_rows.h"
#include "analysis/tree.h"
#include "pg/time.h"

extern "C" {
#include <access/sysattr.h>
#include <access/transam.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_proc.h>
#include <nodes/nodeFuncs.h>
#include <utils/syscache.h>
}

namespace strata::analysis {
namespace {

// Built-in functions that are stable within a statement, but tell of its time or its transaction.
constexpr std::string_view kOfTheMoment[] = {"now",
                                             "transaction_timestamp",
                                             "statement_timestamp",
                                             "mxid_age",
                                             "pg_backend_pid",
                                             "txid_current",
                                             "txid_current_if_assigned",
                                             "txid_current_snapshot",
                                             "pg_current_xact_id",
                                             "pg_current_xact_id_if_assigned",
                                             "pg_current_snapshot"};

// How the names begin of built-in functions that are stable only because they follow settings.
constexpr std::string_view kFollowingSettings[] = {"anytextcat",
                                                   "array_to_",
                                                   "cash_",
                                                   "concat",
                                                   "convert",
                                                   "date",
                                                   "extract",
                                                   "generate_series",
                                                   "in_range",
                                                   "interval_",
                                                   "json",
                                                   "length",
                                                   "make_timestamptz",
                                                   "money",
                                                   "numeric",
                                                   "overlaps",
                                                   "phraseto_tsquery",
                                                   "plainto_tsquery",
                                                   "quote_",
                                                   "row_to_json",
                                                   "textanycat",
                                                   "timestamp",
                                                   "timezone",
                                                   "to_char",
                                                   "to_date",
                                                   "to_json",
                                                   "to_number",
                                                   "to_timestamp",
                                                   "to_ts",
                                                   "ts_match",
                                                   "ts_headline",
                                                   "websearch_to_tsquery"};

struct Function {
    const char* name;
    char volatility;
    bool is_built_in;
    int arguments;
};

// The functions that a node calls. A user's aggregate is always marked immutable, so its parts are
// listed too. The extension's own functions depend on their arguments, or stand for constants or
// for the model's own rows.
std::vector<Function> functions_of(Node* node) {
    const List* oids = pg::call([&] {
        List* found = NIL;
        const auto add = [](Oid function, void* list) {
            *static_cast<List**>(list) = lappend_oid(*static_cast<List**>(list), function);
            return false;
        };
        if (parameter_of(node) == Parameter::none && !is_previous_rows(node)) {
            check_functions_in_node(node, add, static_cast<void*>(&found));
        }
        if (found != NIL && linitial_oid(found) >= FirstNormalObjectId) {
            if (HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(linitial_oid(found)))) {
                const auto* aggregate = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
                found = lappend_oid(found, aggregate->aggtransfn);
                if (OidIsValid(aggregate->aggfinalfn)) {
                    found = lappend_oid(found, aggregate->aggfinalfn);
                }
                ReleaseSysCache(row);
            }
        }
        return found;
    });

    std::vector<Function> functions;
    for (int n = 0; n < list_length(oids); ++n) {
        const Oid oid = list_nth_oid(oids, n);
        functions.push_back(pg::call([&] {
            const char volatility = func_volatile(oid);
            return Function{get_func_name(oid), volatility, oid < FirstNormalObjectId,
                            get_func_nargs(oid)};
        }));
    }
    return functions;
}

bool is_of_the_moment(const Function& function) {
    const std::string_view name = function.name;
    return function.is_built_in && (std::ranges::count(kOfTheMoment, name) != 0 ||
                                    (name == "age" && function.arguments == 1));
}

bool follows_only_settings(const Function& function) {
    const std::string_view name = function.name;
    const bool converts_text = (name.ends_with("_in") || name.ends_with("_out"));
    return function.is_built_in && function.volatility == PROVOLATILE_STABLE &&
           (converts_text || name == "format" || name == "time" ||
            std::ranges::any_of(kFollowingSettings,
                                [&](std::string_view start) { return name.starts_with(start); }));
}

// CURRENT_DATE and its kin, and 'now'::text::timestamptz.
std::optional<std::string> clock_syntax(Node* node) {
    if (IsA(node, SQLValueFunction)) {
        switch (castNode(SQLValueFunction, node)->type) {
        case DATEOID:
            return "CURRENT_DATE";
        case TIMETZOID:
            return "CURRENT_TIME";
        case TIMESTAMPTZOID:
            return "CURRENT_TIMESTAMP";
        case TIMEOID:
            return "LOCALTIME";
        case TIMESTAMPOID:
            return "LOCALTIMESTAMP";
        default:
            return std::nullopt;
        }
    }
    if (IsA(node, CoerceViaIO) && pg::time_type_of(castNode(CoerceViaIO, node)->resulttype)) {
        std::string text = constant_text(as_node(castNode(CoerceViaIO, node)->arg)).value_or("");
        std::ranges::transform(text, text.begin(), pg_ascii_tolower);
        for (const char* word : {"now", "today", "tomorrow", "yesterday"}) {
            if (text.find(word) != std::string::npos) {
                return fmt("'{}'", word);
            }
        }
    }
    return std::nullopt;
}

std::optional<std::string> unrepeatable(Node* node) {
    for (const Function& function : functions_of(node)) {
        if (function.volatility == PROVOLATILE_VOLATILE || is_of_the_moment(function)) {
            return fmt("{}()", function.name);
        }
    }
    return clock_syntax(node);
}

// The name of what the node depends on besides its arguments, if anything.
std::optional<std::string> outside_of_arguments(Node* node) {
    if (IsA(node, RangeTblEntry)) {
        const RangeTblEntry* entry = castNode(RangeTblEntry, node);
        if (entry->rtekind == RTE_RELATION &&
            (entry->relkind == RELKIND_SEQUENCE || entry->tablesample != nullptr)) {
            return entry->tablesample != nullptr ? "TABLESAMPLE" : "a sequence";
        }
        return std::nullopt;
    }
    // CLUSTER, a row lock or a table rewrite changes these, and fires no trigger.
    if (IsA(node, Var) && castNode(Var, node)->varattno < 0 &&
        castNode(Var, node)->varattno != TableOidAttributeNumber) {
        return "a system column";
    }
    if (const std::optional<std::string> clock = clock_syntax(node);
        clock || IsA(node, SQLValueFunction)) {
        return clock ? fmt("the clock, by {}", *clock) : "the current user, schema or database";
    }
    for (const Function& function : functions_of(node)) {
        if (function.volatility != PROVOLATILE_IMMUTABLE && !follows_only_settings(function)) {
            const std::string_view name = function.name;
            const bool is_clock = function.is_built_in &&
                                  (name == "now" || name == "age" || name.ends_with("_timestamp"));
            return fmt("{} {}()",
                       is_clock                                      ? "the clock, by"
                       : function.volatility == PROVOLATILE_VOLATILE ? "the volatile function"
                                                                     : "the stable function",
                       function.name);
        }
    }
    return std::nullopt;
}

std::vector<Node*> all_nodes(Node* root, Depth depth) {
    return find_nodes(root, depth, [](Node*) { return true; });
}

} // namespace

// Follows the output's values back to where they are made. Quals only choose among them.
std::optional<std::string> unrepeatable_output(Query* query) {
    const Tree tree(query);
    std::vector<Placed> sources = outputs_of(query, 0);
    std::set<Node*> seen;
    for (std::size_t n = 0; n < sources.size(); ++n) {
        const Placed source = sources[n];
        if (!seen.insert(source.expression).second) {
            continue;
        }
        for (Node* node : all_nodes(source.expression, Depth::this_query)) {
            std::vector<Placed> next;
            if (IsA(node, Var)) {
                next = tree.sources_of(source.scope, castNode(Var, node));
            } else if (IsA(node, SubLink)) {
                if (const SubLink* link = castNode(SubLink, node);
                    link->subLinkType != EXISTS_SUBLINK) {
                    next = outputs_of(castNode(Query, link->subselect), 0);
                }
            } else if (auto name = unrepeatable(node)) {
                return name;
            }
            sources.insert(sources.end(), next.begin(), next.end());
        }
    }
    return std::nullopt;
}

std::optional<std::string> outside_dependency(Query* query) {
    for (Node* node : all_nodes(as_node(query), Depth::all_queries)) {
        if (std::optional<std::string> name = outside_of_arguments(node)) {
            return name;
        }
    }
    return std::nullopt;
}

} // namespace strata::analysis
