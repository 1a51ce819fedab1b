#include "shape/dependencies.h"

#include <span>

extern "C" {
#include <access/sysattr.h>
#include <access/transam.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_proc.h>
#include <nodes/nodeFuncs.h>
#include <utils/fmgroids.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace strata::shape {
namespace {

using InfluenceKind = Influence::Kind;

constexpr Oid kClockFunctions[] = {F_NOW,
                                   F_TRANSACTION_TIMESTAMP,
                                   F_STATEMENT_TIMESTAMP,
                                   F_CLOCK_TIMESTAMP,
                                   F_AGE_TIMESTAMPTZ,
                                   F_AGE_TIMESTAMP};

constexpr Oid kTransactionFunctions[] = {F_AGE_XID,
                                         F_MXID_AGE,
                                         F_PG_BACKEND_PID,
                                         F_TXID_CURRENT,
                                         F_TXID_CURRENT_IF_ASSIGNED,
                                         F_TXID_CURRENT_SNAPSHOT,
                                         F_PG_CURRENT_XACT_ID,
                                         F_PG_CURRENT_XACT_ID_IF_ASSIGNED,
                                         F_PG_CURRENT_SNAPSHOT};

// How the names begin of built-in functions that are stable only because they follow settings, all
// of which a model pins.
constexpr std::string_view kFollowingSettings =
    "anytextcat array_to_ cash_ concat convert date extract generate_series in_range interval_ "
    "json length make_timestamptz money numeric overlaps phraseto_tsquery plainto_tsquery quote_ "
    "row_to_json textanycat timestamp timezone to_char to_date to_json to_number to_timestamp "
    "to_ts ts_match ts_headline websearch_to_tsquery ";

constexpr Oid kTimeTypes[] = {DATEOID, TIMEOID, TIMETZOID, TIMESTAMPOID, TIMESTAMPTZOID};

// The text of these is the name of an object.
constexpr Oid kNamingTypes[] = {REGCLASSOID,     REGCOLLATIONOID, REGCONFIGOID,   REGDICTIONARYOID,
                                REGNAMESPACEOID, REGOPEROID,      REGOPERATOROID, REGPROCOID,
                                REGPROCEDUREOID, REGROLEOID,      REGTYPEOID,     ACLITEMOID};

bool is_listed(std::span<const Oid> list, Oid oid) {
    return std::ranges::count(list, oid) != 0;
}

// Guarded. Whether the type is one of those, or is a domain, an array, a range or a row of one.
bool is_made_of(Oid type, std::span<const Oid> wanted) {
    check_stack_depth();
    type = getBaseType(type);
    for (const auto inner_type : {get_element_type, get_range_subtype, get_multirange_range}) {
        if (const Oid inner = inner_type(type); inner != InvalidOid) {
            return is_made_of(inner, wanted);
        }
    }
    if (get_typtype(type) != TYPTYPE_COMPOSITE) {
        return is_listed(wanted, type);
    }
    TupleDesc columns = lookup_rowtype_tupdesc_copy(type, -1);
    for (int n = 0; n < columns->natts; ++n) {
        const auto* column = TupleDescAttr(columns, n);
        if (!column->attisdropped && is_made_of(column->atttypid, wanted)) {
            return true;
        }
    }
    return false;
}

bool follows_only_settings(std::string_view name) {
    for (std::string_view rest = kFollowingSettings; !rest.empty();
         rest.remove_prefix(rest.find(' ') + 1)) {
        if (name.starts_with(rest.substr(0, rest.find(' ')))) {
            return true;
        }
    }
    return name.ends_with("_in") || name.ends_with("_out") || name == "format" || name == "time";
}

// A user's aggregate is always marked immutable, so the functions that it is made of count too.
std::vector<Oid> functions_called_by(Node* node) {
    std::vector<Oid> found;
    pg::call([&] {
        const auto add = [](Oid function, void* list) {
            pg::entry([&] { static_cast<std::vector<Oid>*>(list)->push_back(function); });
            return false;
        };
        check_functions_in_node(node, add, &found);
        HeapTuple row = found.empty() || found.front() < FirstNormalObjectId
                            ? nullptr
                            : SearchSysCache1(AGGFNOID, ObjectIdGetDatum(found.front()));
        if (row != nullptr) {
            const auto* aggregate = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
            found.insert(found.end(), {aggregate->aggtransfn, aggregate->aggfinalfn,
                                       aggregate->aggcombinefn, aggregate->aggmtransfn,
                                       aggregate->aggminvtransfn, aggregate->aggmfinalfn});
            ReleaseSysCache(row);
        }
    });
    std::erase(found, InvalidOid);
    return found;
}

// Null for CURRENT_USER and the like.
const char* spelling_of_clock(const SQLValueFunction* value) {
    constexpr std::pair<Oid, const char*> kSpellings[] = {{DATEOID, "CURRENT_DATE"},
                                                          {TIMETZOID, "CURRENT_TIME"},
                                                          {TIMESTAMPTZOID, "CURRENT_TIMESTAMP"},
                                                          {TIMEOID, "LOCALTIME"},
                                                          {TIMESTAMPOID, "LOCALTIMESTAMP"}};
    const auto* found =
        std::ranges::find(kSpellings, value->type, &std::pair<Oid, const char*>::first);
    return found == std::end(kSpellings) ? nullptr : found->second;
}

class DependencySearch {
public:
    explicit DependencySearch(const Origins& origins) : origins_(origins) {}

    void visit(Query* scope, Node* node) {
        visit_value(node);
        if (IsA(node, RangeTblEntry)) {
            visit_entry(castNode(RangeTblEntry, node));
        } else if (IsA(node, Var)) {
            // CLUSTER, a row lock or a table rewrite changes these, and fires no trigger.
            const AttrNumber column = castNode(Var, node)->varattno;
            if (column < 0 && column != TableOidAttributeNumber) {
                add({InfluenceKind::system_column, node});
            }
        } else if (IsA(node, SQLValueFunction)) {
            const char* clock = spelling_of_clock(castNode(SQLValueFunction, node));
            add(clock != nullptr ? Influence{InfluenceKind::clock, node, clock}
                                 : Influence{InfluenceKind::session, node});
        } else if (IsA(node, FuncExpr) &&
                   pg::call([&] { return parameter_of(node); }) != Parameter::none) {
            found.parameters.push_back(node);
        } else if (IsA(node, FuncExpr) && pg::call([&] { return is_previous_rows(node); })) {
            found.previous_rows.push_back(node);
        } else {
            for (const Oid function : functions_called_by(node)) {
                visit_call(node, function);
            }
            if (IsA(node, CoerceViaIO)) {
                visit_cast_from_text(scope, castNode(CoerceViaIO, node));
            }
        }
    }

    Dependencies found;

private:
    void add(Influence influence) { found.influences.push_back(std::move(influence)); }

    // Every value in a query has its origin in a node of one of these kinds.
    void visit_value(Node* node) {
        if (!IsA(node, Var) && !IsA(node, Const) && !IsA(node, FuncExpr) && !IsA(node, OpExpr) &&
            !IsA(node, Aggref) && !IsA(node, RowExpr) && !IsA(node, CoerceViaIO)) {
            return;
        }
        const Oid type = exprType(node);
        if (type >= FirstNormalObjectId) {
            found.types.insert(type);
        } else if (IsA(node, Const) && (type == REGCONFIGOID || type == REGDICTIONARYOID)) {
            found.text_search.insert(DatumGetObjectId(castNode(Const, node)->constvalue));
        }
    }

    void visit_entry(RangeTblEntry* entry) {
        if (entry->relkind == RELKIND_VIEW && entry->relid != InvalidOid) {
            found.views.insert(entry->relid);
        }
        if (entry->rtekind == RTE_RELATION && entry->tablesample != nullptr) {
            add({InfluenceKind::sample, as_node(entry)});
        } else if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_SEQUENCE) {
            add({InfluenceKind::sequence, as_node(entry)});
        }
    }

    void visit_call(Node* call, Oid function) {
        found.functions.insert(function);
        const char volatility = pg::call([&] { return func_volatile(function); });
        if (volatility == PROVOLATILE_IMMUTABLE) {
            return;
        }
        const std::string name = pg::call([&] { return get_func_name(function); });
        const auto add_as = [&](InfluenceKind kind) { add({kind, call, name + "()", function}); };
        const bool is_built_in = function < FirstNormalObjectId;

        // A time of day gets its offset in a zone from today's date.
        if (is_listed(kClockFunctions, function) ||
            (is_built_in && function != F_TIMETZ_TIMESTAMPTZ &&
             pg::call([&] { return get_func_rettype(function); }) == TIMETZOID)) {
            add_as(InfluenceKind::clock);
        } else if (is_listed(kTransactionFunctions, function)) {
            add_as(InfluenceKind::transaction);
        } else if (function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL) {
            Node* setting =
                IsA(call, FuncExpr) ? as_node(linitial(castNode(FuncExpr, call)->args)) : call;
            add({InfluenceKind::setting, call, constant_text(setting).value_or(""), function});
        } else if (volatility == PROVOLATILE_VOLATILE) {
            add_as(InfluenceKind::volatile_function);
        } else if (!is_built_in || !follows_only_settings(name)) {
            add_as(InfluenceKind::stable_function);
        } else if (handles_names(call)) {
            add_as(InfluenceKind::catalog);
        }
    }

    // Whether a conversion to or from text may meet the name of an object. A text search
    // configuration is only chosen by its value.
    static bool handles_names(Node* call) {
        const auto has_naming_type = [](Node* node) {
            const bool is_value = IsA(node, Var) || IsA(node, Const) || IsA(node, FuncExpr) ||
                                  IsA(node, RelabelType) || IsA(node, CoerceViaIO) ||
                                  IsA(node, ArrayCoerceExpr) || IsA(node, SubLink);
            return is_value && exprType(node) != REGCONFIGOID &&
                   is_made_of(exprType(node), kNamingTypes);
        };
        return !find_nodes(call, Depth::this_query, has_naming_type).empty();
    }

    // coalesce(ended, 'now')::timestamptz reads the clock whenever it is evaluated.
    void visit_cast_from_text(Query* scope, CoerceViaIO* cast) {
        if (!pg::call([&] { return is_made_of(cast->resulttype, kTimeTypes); })) {
            return;
        }
        std::string texts = constant_text(as_node(cast->arg)).value_or("");
        for (Node* node : origins_.of({{scope, as_node(cast->arg)}}).operations) {
            const Const* value = IsA(node, Const) ? castNode(Const, node) : nullptr;
            if (value != nullptr && !value->constisnull &&
                is_listed({{TEXTOID, VARCHAROID, BPCHAROID}}, value->consttype)) {
                texts +=
                    fmt(" {}", pg::call([&] { return TextDatumGetCString(value->constvalue); }));
            }
        }
        std::ranges::transform(texts, texts.begin(), [](char c) {
            return isalpha(static_cast<unsigned char>(c)) != 0 || c == '_' ? pg_ascii_tolower(c)
                                                                           : ' ';
        });
        for (const char* word : {"now", "today", "tomorrow", "yesterday"}) {
            if (fmt(" {} ", texts).find(fmt(" {} ", word)) != std::string::npos) {
                add({InfluenceKind::clock, as_node(cast), fmt("'{}'", word)});
            }
        }
    }

    const Origins& origins_;
};

} // namespace

bool Influence::is_unrepeatable() const {
    return kind == Kind::clock || kind == Kind::transaction || kind == Kind::volatile_function;
}

std::vector<Influence> Dependencies::among(const std::vector<Node*>& nodes) const {
    const std::set<Node*> wanted(nodes.begin(), nodes.end());
    std::vector<Influence> found;
    std::ranges::copy_if(influences, std::back_inserter(found),
                         [&](const Influence& each) { return wanted.contains(each.node); });
    return found;
}

Dependencies find_dependencies(const Shape& shape, const Origins& origins) {
    DependencySearch search(origins);
    for (const Level& level : shape.levels()) {
        for (Node* node :
             find_nodes(as_node(level.query), Depth::this_query, [](Node*) { return true; })) {
            search.visit(level.query, node);
        }
    }
    for (const Rel* scan : shape.scans()) {
        if (shape.scans_of(scan->entry->relid).front() == scan) {
            search.found.tables.push_back(scan->entry->relid);
        }
        if (scan->entry->securityQuals != NIL) {
            search.found.secured.push_back(scan);
        }
    }
    return std::move(search.found);
}

} // namespace strata::shape
