#include "analysis/past.h"

#include <set>

#include "analysis/builtin.h"
#include "analysis/tree.h"
#include "pg/time.h"

extern "C" {
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <utils/fmgroids.h>
}

namespace strata::analysis {
namespace {

// A column of a table, or of a function in FROM.
struct Origin {
    const RangeTblEntry* entry;
    AttrNumber column;
    bool is_time;

    // Two scans of one table have the same columns.
    bool is_same_column(const Origin& other) const {
        const bool is_same_table = entry->rtekind == RTE_RELATION &&
                                   other.entry->rtekind == RTE_RELATION &&
                                   entry->relid == other.entry->relid;
        return column == other.column && (entry == other.entry || is_same_table);
    }
};

// What the value of an expression is computed from.
struct Ingredients {
    std::vector<Origin> origins{};
    bool has_parameter = false;
    bool has_clock = false;
};

template <typename T>
std::vector<T*> nodes_tagged(NodeTag tag, Node* root, Depth depth) {
    std::vector<T*> found;
    for (Node* node : find_nodes(root, depth, [&](Node* node) { return nodeTag(node) == tag; })) {
        found.push_back(reinterpret_cast<T*>(node));
    }
    return found;
}

bool tells_the_time(Node* node) {
    if (IsA(node, SQLValueFunction)) {
        return pg::time_type_of(castNode(SQLValueFunction, node)->type).has_value();
    }
    constexpr std::array<Oid, 6> kClocks = {F_NOW,
                                            F_TRANSACTION_TIMESTAMP,
                                            F_STATEMENT_TIMESTAMP,
                                            F_CLOCK_TIMESTAMP,
                                            F_AGE_TIMESTAMPTZ,
                                            F_AGE_TIMESTAMP};
    return IsA(node, FuncExpr) &&
           std::ranges::count(kClocks, castNode(FuncExpr, node)->funcid) != 0;
}

Ingredients ingredients_of(const Tree& tree, std::vector<Placed> pending) {
    Ingredients found;
    std::set<Node*> seen;
    for (std::size_t n = 0; n < pending.size(); ++n) {
        const auto [scope, expression] = pending[n];
        if (!seen.insert(expression).second) {
            continue;
        }
        for (Node* node : find_nodes(expression, Depth::this_query, [](Node*) { return true; })) {
            std::vector<Placed> next;
            if (IsA(node, Var)) {
                const Var* var = castNode(Var, node);
                const RangeTblEntry* entry =
                    entry_at(tree.ancestor(scope, var->varlevelsup), var->varno);
                if (entry->rtekind == RTE_RELATION || entry->rtekind == RTE_FUNCTION) {
                    found.origins.push_back(
                        {entry, var->varattno, pg::time_type_of(var->vartype).has_value()});
                }
                next = tree.sources_of(scope, var);
            } else if (IsA(node, SubLink)) {
                if (const SubLink* link = castNode(SubLink, node);
                    link->subLinkType != EXISTS_SUBLINK) {
                    next = outputs_of(castNode(Query, link->subselect), 0);
                }
            } else if (IsA(node, FuncExpr)) {
                found.has_parameter |=
                    pg::call([&] { return parameter_of(node); }) != Parameter::none;
            }
            found.has_clock |= tells_the_time(node);
            pending.insert(pending.end(), next.begin(), next.end());
        }
    }
    return found;
}

// The conjuncts of every WHERE, ON and HAVING in the tree.
std::vector<Placed> all_conjuncts(Query* root) {
    std::vector<Placed> conjuncts;
    for (Query* query : nodes_tagged<Query>(T_Query, as_node(root), Depth::all_queries)) {
        std::vector<Node*> pending{query->havingQual};
        if (query->jointree != nullptr) {
            pending.push_back(query->jointree->quals);
        }
        for (const JoinExpr* join :
             nodes_tagged<JoinExpr>(T_JoinExpr, as_node(query->jointree), Depth::this_query)) {
            pending.push_back(join->quals);
        }
        for (std::size_t n = 0; n < pending.size(); ++n) {
            if (is_andclause(pending[n])) {
                std::ranges::copy(elements<Node>(castNode(BoolExpr, pending[n])->args),
                                  std::back_inserter(pending));
            } else if (pending[n] != nullptr) {
                conjuncts.push_back({query, pending[n]});
            }
        }
    }
    return conjuncts;
}

// 1 for < and <=, -1 for > and >=, and otherwise 0.
int direction_of(Oid op) {
    const char* found = pg::call([&] { return get_opname(op); });
    const std::string_view name = found == nullptr ? "" : found;
    if (name == "<" || name == "<=") {
        return 1;
    }
    return name == ">" || name == ">=" ? -1 : 0;
}

std::string function_name(Oid function) {
    return pg::call([&] { return get_func_name(function); });
}

// Whether it is a field of a time that comes round again, such as the day of the week.
bool is_recurring_field(Node* node) {
    const std::string name =
        IsA(node, FuncExpr) ? function_name(castNode(FuncExpr, node)->funcid) : "";
    if ((name != "extract" && name != "date_part") || castNode(FuncExpr, node)->args == NIL) {
        return false;
    }
    constexpr std::array<std::string_view, 9> kRecurring = {
        "minute", "hour", "day", "dow", "isodow", "doy", "week", "month", "quarter"};
    std::string field =
        constant_text(elements<Node>(castNode(FuncExpr, node)->args).front()).value_or("");
    std::ranges::transform(field, field.begin(), pg_ascii_tolower);
    return std::ranges::count(kRecurring, field) != 0;
}

// A conjunct. If it is an inequality, `low` is its lesser side and `high` its greater. Anything
// else is taken to limit what it mentions both ways, and is both.
struct Condition {
    Query* scope;
    bool is_inequality = false;
    bool is_correlated = false;
    Ingredients low{};
    Ingredients high{};
};

Condition read_condition(const Tree& tree, Placed conjunct) {
    const auto [scope, node] = conjunct;
    Condition condition{scope};
    condition.is_correlated =
        std::ranges::any_of(nodes_tagged<Var>(T_Var, node, Depth::this_query),
                            [](const Var* var) { return var->varlevelsup > 0; });
    const OpExpr* op = IsA(node, OpExpr) ? castNode(OpExpr, node) : nullptr;
    const int direction = op != nullptr && list_length(op->args) == 2 ? direction_of(op->opno) : 0;
    if (direction == 0) {
        condition.low = condition.high = ingredients_of(tree, {conjunct});
        return condition;
    }
    const std::vector<Node*> sides = elements<Node>(op->args);
    condition.is_inequality = true;
    condition.low = ingredients_of(tree, {{scope, sides[direction > 0 ? 0 : 1]}});
    condition.high = ingredients_of(tree, {{scope, sides[direction > 0 ? 1 : 0]}});
    return condition;
}

// Whether a window function sees any number of the rows that sort before its own, or after.
bool sees_without_bound(const WindowFunc* call, const WindowClause* window, bool before) {
    switch (call->winfnoid) {
    case F_FIRST_VALUE:
    case F_LAST_VALUE:
    case F_NTH_VALUE:
        break;
    default:
        if (!call->winagg) {
            const std::string name = function_name(call->winfnoid);
            const bool looks_back =
                name == "lag" || name == "row_number" || name == "rank" || name == "dense_rank";
            return before ? name != "lead" : !looks_back;
        }
    }

    // A number of rows or groups can span any length of time.
    const int options = window->frameOptions;
    const int unbounded =
        before ? FRAMEOPTION_START_UNBOUNDED_PRECEDING : FRAMEOPTION_END_UNBOUNDED_FOLLOWING;
    const int offset =
        before ? FRAMEOPTION_START_OFFSET_PRECEDING : FRAMEOPTION_END_OFFSET_FOLLOWING;
    return (options & unbounded) != 0 ||
           ((options & offset) != 0 && (options & FRAMEOPTION_RANGE) == 0);
}

// First finds the columns that stand for the model's time. An input's whole past is then read if
// such a column is limited from above alone, or if rows are combined without regard to it.
class PastFinder {
public:
    PastFinder(Query* query, AttrNumber time_column) : root_(query), tree_(query) {
        for (const Placed conjunct : all_conjuncts(query)) {
            conditions_.push_back(read_condition(tree_, conjunct));
        }
        add_times(ingredients_of(tree_, outputs_of(query, time_column)), true);
        outputs_ = times_;
        for (std::size_t known = SIZE_MAX; std::exchange(known, times_.size()) != times_.size();) {
            for (const Condition& condition : conditions_) {
                add_compared(condition, condition.low, condition.high);
                add_compared(condition, condition.high, condition.low);
            }
        }
    }

    std::optional<TimeSource> describe(Oid relid) const {
        const auto is_of_input = [&](const Origin& origin) {
            return origin.entry->rtekind == RTE_RELATION && origin.entry->relid == relid;
        };
        const auto time = std::ranges::find_if(times_, is_of_input);
        if (time == times_.end()) {
            return std::nullopt;
        }
        TimeSource source{relid, time->column, std::ranges::any_of(outputs_, is_of_input)};
        for (const RangeTblEntry* scan : find_scans(root_)) {
            if (scan->relid == relid && !source.reads_whole_past) {
                source.reads_whole_past = reads_whole_past(scan);
            }
        }
        return source;
    }

private:
    bool is_time(const Origin& origin) const {
        return std::ranges::any_of(times_,
                                   [&](const Origin& time) { return time.is_same_column(origin); });
    }

    bool has_time(Query* scope, Node* expression) const {
        return !is_recurring_field(expression) &&
               std::ranges::any_of(ingredients_of(tree_, {{scope, expression}}).origins,
                                   [&](const Origin& origin) { return is_time(origin); });
    }

    bool has_time_of(const Ingredients& side, const RangeTblEntry* scan) const {
        return std::ranges::any_of(side.origins, [&](const Origin& origin) {
            return origin.entry == scan && is_time(origin);
        });
    }

    // Whether the value follows the interval, by way of something other than the scan.
    bool moves(const Ingredients& side, const RangeTblEntry* scan) const {
        return side.has_parameter || std::ranges::any_of(side.origins, [&](const Origin& origin) {
                   return origin.entry != scan && is_time(origin);
               });
    }

    // A column of another type, such as epoch seconds, counts only where there is no real time.
    void add_times(const Ingredients& value, bool of_any_type) {
        of_any_type = of_any_type && std::ranges::none_of(value.origins, &Origin::is_time);
        for (const Origin& origin : value.origins) {
            if ((origin.is_time || of_any_type) && origin.column > 0 && !is_time(origin)) {
                times_.push_back(origin);
            }
        }
    }

    void add_compared(const Condition& condition, const Ingredients& side,
                      const Ingredients& other) {
        if (std::ranges::any_of(side.origins,
                                [&](const Origin& origin) { return moves(other, origin.entry); })) {
            add_times(side, condition.is_inequality && other.has_parameter);
        }
    }

    std::optional<std::string> reads_whole_past(const RangeTblEntry* scan) const {
        if (is_limited_only_above(scan)) {
            return "a condition with no lower bound";
        }
        for (Query* query : nodes_tagged<Query>(T_Query, as_node(root_), Depth::all_queries)) {
            const std::set<Query*> feeding = queries_feeding(query);
            const bool is_fed = std::ranges::any_of(feeding, [&](const Query* below) {
                return std::ranges::count(elements<RangeTblEntry>(below->rtable), scan) != 0;
            });
            const bool is_limited_below = std::ranges::any_of(conditions_, [&](const Condition& c) {
                return feeding.contains(c.scope) && has_time_of(c.high, scan) &&
                       moves(c.low, scan) && (c.low.has_parameter || c.is_correlated);
            });
            if (is_fed && !is_limited_below) {
                if (std::optional<std::string> construct = combines_times(query)) {
                    return construct;
                }
            }
        }
        return std::nullopt;
    }

    bool is_limited_only_above(const RangeTblEntry* scan) const {
        // The scan that gives the time is limited by the interval itself, unless it is in a CTE
        // that is joined to itself.
        const bool gives_time = std::ranges::count(outputs_, scan, &Origin::entry) != 0;
        bool is_limited_above = false;
        int self_comparisons = 0;
        for (const Condition& c : conditions_) {
            if (c.is_inequality && has_time_of(c.low, scan) && has_time_of(c.high, scan)) {
                self_comparisons +=
                    c.low.origins.front().is_same_column(c.high.origins.front()) ? 1 : 0;
            } else if (has_time_of(c.high, scan) && moves(c.low, scan)) {
                return false;
            } else {
                is_limited_above |= has_time_of(c.low, scan) && moves(c.high, scan);
            }
        }
        return self_comparisons == 1 || (is_limited_above && !gives_time);
    }

    // The query, and those whose rows reach it through FROM.
    std::set<Query*> queries_feeding(Query* query) const {
        std::set<Query*> found{query};
        for (std::vector<Query*> pending{query}; !pending.empty();) {
            Query* scope = pending.back();
            pending.pop_back();
            for (const RangeTblEntry* entry : elements<RangeTblEntry>(scope->rtable)) {
                if (Query* body = tree_.body_of(scope, entry);
                    body != nullptr && found.insert(body).second) {
                    pending.push_back(body);
                }
            }
        }
        return found;
    }

    bool is_time_key(Query* query, SortGroupClause* key) const {
        return has_time(query,
                        pg::call([&] { return get_sortgroupclause_expr(key, query->targetList); }));
    }

    bool has_time_key(Query* query, const List* keys) const {
        return std::ranges::any_of(elements<SortGroupClause>(keys),
                                   [&](SortGroupClause* key) { return is_time_key(query, key); });
    }

    // 1 if the key at that position sorts the oldest rows first, -1 if the newest, and otherwise 0.
    int time_order(Query* query, const List* keys, int position) const {
        auto* key =
            position < list_length(keys) ? list_nth_node(SortGroupClause, keys, position) : nullptr;
        return key != nullptr && is_time_key(query, key) ? direction_of(key->sortop) : 0;
    }

    // The step of this query, if any, that lets a row affect the result for any later time.
    std::optional<std::string> combines_times(Query* query) const {
        if (std::optional<std::string> window = window_over_past(query)) {
            return window;
        }
        if (query->hasDistinctOn && !has_time_key(query, query->distinctClause) &&
            time_order(query, query->sortClause, list_length(query->distinctClause)) >= 0) {
            return "DISTINCT ON";
        }
        if (query->limitCount != nullptr && query->sortClause != NIL &&
            time_order(query, query->sortClause, 0) >= 0) {
            return "LIMIT";
        }
        return aggregate_over_past(query);
    }

    std::optional<std::string> window_over_past(Query* query) const {
        for (const WindowFunc* call : nodes_tagged<WindowFunc>(
                 T_WindowFunc, as_node(query->targetList), Depth::this_query)) {
            for (const WindowClause* window : elements<WindowClause>(query->windowClause)) {
                if (window->winref != call->winref ||
                    has_time_key(query, window->partitionClause)) {
                    continue;
                }
                const int order = time_order(query, window->orderClause, 0);
                if (order == 0 || sees_without_bound(call, window, order > 0)) {
                    return function_name(call->winfnoid) + "() OVER";
                }
            }
        }
        return std::nullopt;
    }

    std::optional<std::string> aggregate_over_past(Query* query) const {
        const auto aggregates_in = [](Node* node) {
            return nodes_tagged<Aggref>(T_Aggref, node, Depth::this_query);
        };
        for (const TargetEntry* target : elements<TargetEntry>(query->targetList)) {
            if (aggregates_in(as_node(target->expr)).empty() &&
                has_time(query, as_node(target->expr))) {
                return std::nullopt; // it groups by time
            }
        }
        for (Aggref* call : aggregates_in(as_node(query))) {
            // The latest time needs no earlier row. The earliest of all only says where a calendar
            // begins.
            const std::string name = function_name(call->aggfnoid);
            const bool is_end = name == "max" || (name == "min" && query->groupClause == NIL);
            if (!is_end || !has_time(query, as_node(call->args))) {
                return name + "() that is not grouped by time";
            }
        }
        return std::nullopt;
    }

    Query* root_;
    Tree tree_;
    std::vector<Condition> conditions_;
    std::vector<Origin> outputs_; // what the time column is computed from
    std::vector<Origin> times_;   // those, and what is compared with them or with $1 and $2
};

} // namespace

std::vector<TimeSource> find_time_sources(Query* query, const TimeAxis& time_axis) {
    const PastFinder finder(query, time_axis.column);
    std::vector<TimeSource> sources;
    for (const InputUse& use : find_inputs(query, &time_axis)) {
        if (std::optional<TimeSource> source =
                use.time_column ? std::nullopt : finder.describe(use.relid)) {
            sources.push_back(std::move(*source));
        }
    }
    return sources;
}

bool filters_by_clock(Query* query) {
    std::vector<Placed> filters = all_conjuncts(query);
    for (Query* scope : nodes_tagged<Query>(T_Query, as_node(query), Depth::all_queries)) {
        for (const Aggref* call :
             nodes_tagged<Aggref>(T_Aggref, as_node(scope), Depth::this_query)) {
            filters.push_back({scope, as_node(call->aggfilter)});
        }
    }
    return ingredients_of(Tree(query), filters).has_clock;
}

} // namespace strata::analysis
