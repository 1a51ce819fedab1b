#include "bounds/past.h"

#include <set>

#include "bounds/builtin.h"
#include "pg/time.h"

extern "C" {
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <utils/fmgroids.h>
}

namespace strata::bounds {
namespace {

using shape::Level;
using shape::nodes_tagged;
using shape::Origin;
using shape::Placed;
using shape::Rel;
using shape::Stage;

// Two scans of one table have the same columns.
using ColumnIdentity = std::tuple<Oid, const RangeTblEntry*, AttrNumber>;

ColumnIdentity identity_of(const Origin& origin) {
    const bool is_table = origin.entry->rtekind == RTE_RELATION;
    return {is_table ? origin.entry->relid : InvalidOid, is_table ? nullptr : origin.entry,
            origin.column};
}

bool has_time_type(const Origin& origin) {
    return pg::time_type_of(origin.type).has_value();
}

// The conjuncts of every WHERE, ON and HAVING.
std::vector<Placed> all_conjuncts(const shape::Shape& shape) {
    std::vector<Placed> conjuncts;
    for (const Rel& rel : shape.rels()) {
        for (Node* conjunct : rel.kind == Rel::Kind::select ? rel.level->having : rel.conditions) {
            conjuncts.push_back({rel.query(), conjunct});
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

// What one side of a condition is computed from.
struct Side {
    std::vector<Origin> origins;
    bool has_parameter;
};

Side read_side(const shape::Origins& origins, Placed side) {
    shape::Provenance from = origins.of({side});
    return {std::move(from.columns), pg::call([&] {
                return std::ranges::any_of(from.operations, [](Node* node) {
                    return shape::parameter_of(node) != shape::Parameter::none;
                });
            })};
}

// A conjunct. If it is an inequality, `low` is its lesser side and `high` its greater. Anything
// else is taken to limit what it mentions both ways, and is both.
struct Restriction {
    Query* scope;
    bool is_inequality;
    bool is_correlated;
    Side low;
    Side high;
};

Restriction read_restriction(const shape::Origins& origins, Placed conjunct) {
    const auto [scope, node] = conjunct;
    const bool is_correlated = std::ranges::any_of(
        shape::columns_in(node), [](const Var* var) { return var->varlevelsup > 0; });
    const OpExpr* op = IsA(node, OpExpr) ? castNode(OpExpr, node) : nullptr;
    const int direction = op != nullptr && list_length(op->args) == 2 ? direction_of(op->opno) : 0;
    if (direction == 0) {
        const Side both = read_side(origins, conjunct);
        return {scope, false, is_correlated, both, both};
    }
    const std::vector<Node*> sides = elements<Node>(op->args);
    return {scope, true, is_correlated, read_side(origins, {scope, sides[direction > 0 ? 0 : 1]}),
            read_side(origins, {scope, sides[direction > 0 ? 1 : 0]})};
}

// The levels, and those that their rows reach through FROM, the nearest first.
std::vector<const Level*> levels_fed_by(std::vector<const Level*> levels) {
    std::set<const Level*> seen(levels.begin(), levels.end());
    for (std::size_t n = 0; n < levels.size(); ++n) {
        for (const Level* reader : levels[n]->readers) {
            if (seen.insert(reader).second) {
                levels.push_back(reader);
            }
        }
    }
    return levels;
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
    PastFinder(const Description& query, AttrNumber time_column)
        : shape_(query.shape()), origins_(query.origins()) {
        for (const Placed conjunct : all_conjuncts(shape_)) {
            const Restriction& added =
                conditions_.emplace_back(read_restriction(origins_, conjunct));
            for (const Side* side : {&added.low, &added.high}) {
                for (const Origin& origin : side->origins) {
                    conditions_on_[origin.entry].insert(&added);
                }
            }
        }
        add_times(origins_.of(shape::outputs_of(shape_.query(), time_column)).columns, true);
        outputs_ = times_;
        for (std::size_t known = SIZE_MAX; std::exchange(known, times_.size()) != times_.size();) {
            for (const Restriction& condition : conditions_) {
                pg::check_for_interrupts();
                add_compared(condition, condition.low, condition.high);
                add_compared(condition, condition.high, condition.low);
            }
        }
    }

    std::optional<TimeSource> describe(Oid relid) {
        const auto is_of_input = [&](const Origin& origin) {
            return origin.entry->rtekind == RTE_RELATION && origin.entry->relid == relid;
        };
        const auto time = std::ranges::find_if(times_, is_of_input);
        if (time == times_.end()) {
            return std::nullopt;
        }
        TimeSource source{relid, time->column, std::ranges::any_of(outputs_, is_of_input)};
        for (const Rel* scan : shape_.scans_of(relid)) {
            pg::check_for_interrupts();
            if (!source.reads_whole_past) {
                source.reads_whole_past = reads_whole_past(*scan);
            }
        }
        return source;
    }

private:
    bool is_time(const Origin& origin) const { return identities_.contains(identity_of(origin)); }

    bool has_time(Query* scope, Node* expression) const {
        return !is_recurring_field(expression) &&
               std::ranges::any_of(origins_.of({{scope, expression}}).columns,
                                   [&](const Origin& origin) { return is_time(origin); });
    }

    bool has_time_of(const Side& side, const RangeTblEntry* scan) const {
        return std::ranges::any_of(side.origins, [&](const Origin& origin) {
            return origin.entry == scan && is_time(origin);
        });
    }

    // Whether the value follows the interval, by way of something other than the scan.
    bool moves(const Side& side, const RangeTblEntry* scan) const {
        return side.has_parameter || std::ranges::any_of(side.origins, [&](const Origin& origin) {
                   return origin.entry != scan && is_time(origin);
               });
    }

    // A column of another type, such as epoch seconds, counts only where there is no real time.
    void add_times(const std::vector<Origin>& origins, bool of_any_type) {
        of_any_type = of_any_type && std::ranges::none_of(origins, has_time_type);
        for (const Origin& origin : origins) {
            if ((has_time_type(origin) || of_any_type) && origin.column > 0 &&
                identities_.insert(identity_of(origin)).second) {
                times_.push_back(origin);
            }
        }
    }

    void add_compared(const Restriction& condition, const Side& side, const Side& other) {
        if (std::ranges::any_of(side.origins,
                                [&](const Origin& origin) { return moves(other, origin.entry); })) {
            add_times(side.origins, condition.is_inequality && other.has_parameter);
        }
    }

    // A level that gets the scan's rows only after a lower limit on their time sees no further
    // back.
    std::optional<std::string> reads_whole_past(const Rel& scan) {
        if (is_limited_only_above(scan.entry)) {
            return "a condition with no lower bound";
        }
        std::vector<const Level*> limited;
        for (const Restriction* c : conditions_on_[scan.entry]) {
            if (has_time_of(c->high, scan.entry) && moves(c->low, scan.entry) &&
                (c->low.has_parameter || c->is_correlated)) {
                limited.push_back(&shape_.level_of(c->scope));
            }
        }
        limited = levels_fed_by(std::move(limited));
        std::optional<std::string> outermost;
        for (const Level* level : levels_fed_by({scan.level})) {
            if (!combining_.contains(level)) {
                combining_.emplace(level, combines_times(*level));
            }
            if (combining_.at(level) && std::ranges::count(limited, level) == 0) {
                outermost = combining_.at(level);
            }
        }
        return outermost;
    }

    bool is_limited_only_above(const RangeTblEntry* scan) {
        // The scan that gives the time is limited by the interval itself, unless it is in a CTE
        // that is joined to itself.
        const bool gives_time = std::ranges::count(outputs_, scan, &Origin::entry) != 0;
        bool is_limited_above = false;
        int self_comparisons = 0;
        for (const Restriction* c : conditions_on_[scan]) {
            if (c->is_inequality && has_time_of(c->low, scan) && has_time_of(c->high, scan)) {
                self_comparisons +=
                    identity_of(c->low.origins.front()) == identity_of(c->high.origins.front()) ? 1
                                                                                                : 0;
            } else if (has_time_of(c->high, scan) && moves(c->low, scan)) {
                return false;
            } else {
                is_limited_above |= has_time_of(c->low, scan) && moves(c->high, scan);
            }
        }
        return self_comparisons == 1 || (is_limited_above && !gives_time);
    }

    bool has_time_key(const Level& level, const Stage& stage) const {
        return std::ranges::any_of(stage.keys,
                                   [&](Node* key) { return has_time(level.query, key); });
    }

    // 1 if the key at that position sorts the oldest rows first, -1 if the newest, and otherwise 0.
    int time_order(Query* query, const List* keys, int position) const {
        if (position >= list_length(keys)) {
            return 0;
        }
        auto* key = list_nth_node(SortGroupClause, keys, position);
        Node* sorted = pg::call([&] { return get_sortgroupclause_expr(key, query->targetList); });
        return has_time(query, sorted) ? direction_of(key->sortop) : 0;
    }

    // The stage of this level, if any, that lets a row affect the result for any later time.
    std::optional<std::string> combines_times(const Level& level) const {
        Query* query = level.query;
        if (std::optional<std::string> window = window_over_past(level)) {
            return window;
        }
        if (query->hasDistinctOn && !has_time_key(level, *level.stage(Stage::Kind::distinct)) &&
            time_order(query, query->sortClause, list_length(query->distinctClause)) >= 0) {
            return "DISTINCT ON";
        }
        if (query->limitCount != nullptr && query->sortClause != NIL &&
            time_order(query, query->sortClause, 0) >= 0) {
            return "LIMIT";
        }
        return query->hasAggs ? aggregate_over_past(query) : std::nullopt;
    }

    std::optional<std::string> window_over_past(const Level& level) const {
        for (const Stage& stage : level.stages) {
            if (stage.kind != Stage::Kind::window || has_time_key(level, stage)) {
                continue;
            }
            const int order = time_order(level.query, stage.window->orderClause, 0);
            for (const WindowFunc* call : stage.calls) {
                if (order == 0 || sees_without_bound(call, stage.window, order > 0)) {
                    return function_name(call->winfnoid) + "() OVER";
                }
            }
        }
        return std::nullopt;
    }

    std::optional<std::string> aggregate_over_past(Query* query) const {
        const auto aggregates_in = [](Node* node) { return nodes_tagged<Aggref>(T_Aggref, node); };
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

    const shape::Shape& shape_;
    const shape::Origins& origins_;
    std::deque<Restriction> conditions_;
    std::map<const RangeTblEntry*, std::set<const Restriction*>> conditions_on_;
    std::map<const Level*, std::optional<std::string>> combining_;
    std::vector<Origin> outputs_;         // what the time column is computed from
    std::vector<Origin> times_;           // those, and what is compared with them or with $1 and $2
    std::set<ColumnIdentity> identities_; // of those times
};

} // namespace

std::vector<TimeSource> find_time_sources(const Description& query, const TimeAxis& time_axis) {
    PastFinder finder(query, time_axis.column);
    std::vector<TimeSource> sources;
    for (const InputUse& use : find_inputs(query, &time_axis)) {
        if (std::optional<TimeSource> source =
                use.time_column ? std::nullopt : finder.describe(use.relid)) {
            sources.push_back(std::move(*source));
        }
    }
    return sources;
}

bool filters_by_clock(const Description& query) {
    std::vector<Placed> filters = all_conjuncts(query.shape());
    for (const Level& level : query.shape().levels()) {
        for (const Aggref* call : nodes_tagged<Aggref>(T_Aggref, as_node(level.query))) {
            filters.push_back({level.query, as_node(call->aggfilter)});
        }
    }
    return std::ranges::count(query.dependencies().among(query.origins().of(filters).operations),
                              shape::Influence::Kind::clock, &shape::Influence::kind) != 0;
}

} // namespace strata::bounds
