#include "shape/dependencies.h"

#include <span>

#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/session.h"
#include "shape/bodies.h"
#include "shape/constant_settings.h"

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

constexpr Oid kClockFunctions[] = {F_NOW, F_TRANSACTION_TIMESTAMP, F_STATEMENT_TIMESTAMP,
                                   F_AGE_TIMESTAMPTZ, F_AGE_TIMESTAMP};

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

// The words in the text that a date or a time takes from the clock.
std::vector<const char*> clock_words_in(std::string text) {
    std::ranges::transform(text, text.begin(), [](char c) {
        return isalpha(static_cast<unsigned char>(c)) != 0 || c == '_' ? pg_ascii_tolower(c) : ' ';
    });
    std::vector<const char*> words{"now", "today", "tomorrow", "yesterday"};
    std::erase_if(words, [&](const char* word) {
        return fmt(" {} ", text).find(fmt(" {} ", word)) == std::string::npos;
    });
    return words;
}

// PERFORM pg_sleep(1), or a lock, moves no result. A function that is labelled VOLATILE may be
// called for just that, though.
bool is_mere_side_effect(const Influence& influence, const BodyStatement& statement) {
    const auto is_it = [&](Node* node) { return node == influence.node; };
    return statement.is_discarded && !statement.query->hasTargetSRFs &&
           influence.function < FirstNormalObjectId && influence.function != F_SET_CONFIG &&
           !find_nodes(as_node(statement.query->targetList), Depth::this_query, is_it).empty();
}

// All that decides how a call's body is parsed.
std::string key_of_call(Node* node, Oid function) {
    std::string key = fmt("{} {} {} {}", function, GetUserId(), pg::effective_search_path(),
                          IsA(node, FuncExpr) ? list_length(castNode(FuncExpr, node)->args) : 0);
    for (Node* argument : elements<Node>(call_by(node, function)->args)) {
        key += fmt(" {}", exprType(argument));
    }
    return key;
}

// Takes what functions read and call.
void add_bodies(Dependencies& to, const Dependencies& from) {
    to.has_lacking_body |= from.has_lacking_body;
    for (const auto& [table, columns] : from.tables_in_functions) {
        to.tables_in_functions[table].insert(columns.begin(), columns.end());
    }
    for (const auto& [function, called] : from.bodies) {
        std::optional<std::set<Oid>>& known = to.bodies.try_emplace(function, called).first->second;
        if (known && called) {
            known->insert(called->begin(), called->end());
        } else {
            known = std::nullopt;
        }
    }
}

// The string constants among the nodes, with spaces between them.
std::string texts_among(const std::vector<Node*>& nodes) {
    std::string texts;
    for (Node* node : nodes) {
        const Const* value = IsA(node, Const) ? castNode(Const, node) : nullptr;
        if (value != nullptr && !value->constisnull &&
            is_listed({{TEXTOID, VARCHAROID, BPCHAROID}}, value->consttype)) {
            texts += fmt(" {}", pg::call([&] { return TextDatumGetCString(value->constvalue); }));
        }
    }
    return texts;
}

// What has been met in the bodies behind one of the query's own calls.
struct Descent {
    std::set<std::string> entered; // the calls that have been looked into

    // A text is not traced through variables. If one is cast to a time, it may be any constant of
    // the bodies, of their defaults, or of the call's arguments.
    bool casts_variable_to_time = false;
    std::string texts{};
};

class DependencySearch {
public:
    // `descent` is null outside a body.
    DependencySearch(const Origins& origins, Descent* descent)
        : origins_(origins), descent_(descent) {}

    Dependencies find(const Shape& shape) {
        for (const Level& level : shape.levels()) {
            for (Node* node :
                 find_nodes(as_node(level.query), Depth::this_query, [](Node*) { return true; })) {
                visit(level.query, node);
            }
        }
        for (const Rel* scan : shape.scans()) {
            if (shape.scans_of(scan->entry->relid).front() == scan) {
                found_.tables.push_back(scan->entry->relid);
            }
            if (scan->entry->securityQuals != NIL) {
                found_.secured.push_back(scan);
            }
        }
        return std::move(found_);
    }

private:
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
            found_.parameters.push_back(node);
        } else if (IsA(node, FuncExpr) && pg::call([&] { return is_previous_rows(node); })) {
            found_.previous_rows.push_back(node);
        } else {
            for (const Oid function : functions_called_by(node)) {
                visit_call(scope, node, function);
            }
            if (IsA(node, CoerceViaIO)) {
                visit_cast_from_text(scope, castNode(CoerceViaIO, node));
            }
        }
    }

    void add(Influence influence) { found_.influences.push_back(std::move(influence)); }

    // Every value in a query has its origin in a node of one of these kinds.
    void visit_value(Node* node) {
        if (!IsA(node, Var) && !IsA(node, Const) && !IsA(node, FuncExpr) && !IsA(node, OpExpr) &&
            !IsA(node, Aggref) && !IsA(node, RowExpr) && !IsA(node, CoerceViaIO)) {
            return;
        }
        const Oid type = exprType(node);
        if (type >= FirstNormalObjectId) {
            found_.types.insert(type);
        } else if (IsA(node, Const) && (type == REGCONFIGOID || type == REGDICTIONARYOID)) {
            found_.text_search.insert(DatumGetObjectId(castNode(Const, node)->constvalue));
        }
    }

    void visit_entry(RangeTblEntry* entry) {
        if (entry->relkind == RELKIND_VIEW && entry->relid != InvalidOid) {
            found_.views.insert(entry->relid);
        }
        if (entry->rtekind == RTE_RELATION && entry->tablesample != nullptr) {
            add({InfluenceKind::sample, as_node(entry)});
        } else if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_SEQUENCE) {
            add({InfluenceKind::sequence, as_node(entry)});
        }
    }

    void visit_call(Query* scope, Node* call, Oid function) {
        found_.functions.insert(function);
        if (has_body(function)) {
            visit_body(scope, call, function);
            return;
        }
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
            if (const std::string read = constant_text(setting).value_or("");
                !is_constant_setting(read)) {
                add({InfluenceKind::setting, call, read, function});
            }
        } else if (volatility == PROVOLATILE_VOLATILE) {
            add_as(InfluenceKind::volatile_function);
        } else if (!is_built_in || !follows_only_settings(name)) {
            add_as(InfluenceKind::stable_function);
        } else if (handles_names(call)) {
            add_as(InfluenceKind::catalog);
        }
    }

    void visit_body(Query* scope, Node* call, Oid function) {
        const std::string key = key_of_call(call, function);
        if (descent_ != nullptr && !descent_->entered.insert(key).second) {
            return;
        }
        if (!by_call_.contains(key)) {
            Descent& descent = descent_ != nullptr ? *descent_ : descents_[key] = {{key}};
            by_call_[key] = look_into(call, function, descent);
        }
        add_bodies(found_, by_call_[key]);
        for (const Influence& each : by_call_[key].influences) {
            add({each.kind, call, each.name, function});
        }
        if (descent_ == nullptr && descents_[key].casts_variable_to_time) {
            const std::string given = texts_among(origins_.of({{scope, call}}).operations);
            for (const char* word : clock_words_in(descents_[key].texts + given)) {
                const char* name = pg::call([&] { return get_func_name(function); });
                add({InfluenceKind::clock, call, fmt("'{}' in {}()", word, name), function});
            }
        }
    }

    // The nodes of the result's influences mean nothing.
    Dependencies look_into(Node* call, Oid function, Descent& descent) const {
        pg::call([] { check_stack_depth(); });
        const std::string name = fmt("{}()", pg::call([&] { return get_func_name(function); }));
        const bool is_volatile =
            pg::call([&] { return func_volatile(function); }) == PROVOLATILE_VOLATILE;
        Dependencies inside;
        const auto take = [&](const BodyStatement& statement) {
            const Shape shape(statement.query);
            const Origins origins(shape);
            Dependencies own = DependencySearch(origins, &descent).find(shape);
            descent.texts += texts_among(find_nodes(as_node(statement.query), Depth::all_queries,
                                                    [](Node* node) { return IsA(node, Const); }));
            add_bodies(inside, own);
            add_bodies(inside, {.tables_in_functions = origins.read_columns(),
                                .bodies = {{function, own.functions}}});
            for (const Oid table : own.tables) {
                inside.tables_in_functions.try_emplace(table);
            }
            for (Influence& each : own.influences) {
                if (is_volatile || !is_mere_side_effect(each, statement)) {
                    const bool is_direct = each.kind != InfluenceKind::setting &&
                                           !each.name.empty() && !has_body(each.function);
                    each.name += is_direct ? " in " + name : "";
                    inside.influences.push_back(std::move(each));
                }
            }
        };
        bool has_literal = false;
        const Sight sight = with_body(call, function, [&](const BodyStatements& statements) {
            has_literal = std::ranges::any_of(statements, has_clock_literal);
            std::ranges::for_each(statements, take);
        });
        const bool is_seen = sight == Sight::seen;
        inside.has_lacking_body |= sight == Sight::lacking;
        if (!is_seen) {
            inside.bodies[function] = std::nullopt;
        }

        // Who may not read a table may not hear of its changes either.
        const auto is_out_of_reach = [](const auto& table) {
            return pg::class_row(table.first).relpersistence == RELPERSISTENCE_TEMP ||
                   !pg::may_read_any_column(table.first);
        };
        const bool hides_table =
            descent_ == nullptr && std::erase_if(inside.tables_in_functions, is_out_of_reach) != 0;
        if (!is_seen || has_literal || hides_table) {
            inside.influences.push_back(
                {is_volatile ? InfluenceKind::volatile_function : InfluenceKind::opaque_function,
                 call, name});
        }
        return inside;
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
        const std::optional<std::string> constant = constant_text(as_node(cast->arg));
        if (descent_ != nullptr && !constant) {
            descent_->casts_variable_to_time = true;
        }
        const std::string texts =
            texts_among(origins_.of({{scope, as_node(cast->arg)}}).operations);
        for (const char* word : clock_words_in(constant.value_or("") + texts)) {
            add({InfluenceKind::clock, as_node(cast), fmt("'{}'", word)});
        }
    }

    Dependencies found_;
    const Origins& origins_;
    Descent* descent_;
    std::map<std::string, Descent> descents_;
    std::map<std::string, Dependencies> by_call_;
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

bool has_clock_literal(const BodyStatement& statement) {
    const std::string_view text = statement.text == nullptr ? "" : statement.text;
    return std::ranges::any_of(
        nodes_tagged<Const>(T_Const, as_node(statement.query), Depth::all_queries),
        [&](const Const* value) {
            const std::size_t open = text.find_first_of("'$", value->location);
            if (open == text.npos || value->constisnull ||
                !pg::call([&] { return is_made_of(value->consttype, kTimeTypes); })) {
                return false;
            }
            const std::string_view quote =
                text.substr(open, text[open] == '$' ? text.find('$', open + 1) - open + 1 : 1);
            const std::size_t close = text.find(quote, open + quote.size());
            return !clock_words_in(std::string(text.substr(open, close - open))).empty();
        });
}

Dependencies find_dependencies(const Shape& shape, const Origins& origins) {
    return DependencySearch(origins, nullptr).find(shape);
}

} // namespace strata::shape
