#include "layers/cuts.h"

#include "core/format.h"
#include "layers/partial_aggregates.h"
#include "pg/compat.h"
#include "pg/guard.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "shape/edits.h"
#include "shape/expressions.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_agg.h>
#include <parser/parse_clause.h>
#include <parser/parse_oper.h>
}

namespace strata::layers {
namespace {

using pg::as_node;
using pg::elements;

// Each DISTINCT argument has a layer of its own, and so reads the level's rows again.
constexpr std::size_t kMostDistinctArguments = 8;

// Guarded. A row type is left out because it could not be altered while a table had it.
bool can_be_stored(Node* value) {
    const Oid type = getBaseType(exprType(value));
    const Oid element = get_element_type(type);
    const char kind = get_typtype(element != InvalidOid ? getBaseType(element) : type);
    return kind != TYPTYPE_PSEUDO && kind != TYPTYPE_COMPOSITE &&
           (exprCollation(value) != InvalidOid || !type_is_collatable(type));
}

// The values that the rest takes from below. A guarded body may use it.
class Held {
public:
    const std::vector<Node*>& values() const { return values_; }

    // Counts from 0, and adds the value if it is new.
    std::size_t index_of(Node* value) {
        const auto found =
            std::ranges::find_if(values_, [&](Node* known) { return equal(known, value); });
        if (found != values_.end()) {
            return found - values_.begin();
        }
        values_.push_back(value);
        return values_.size() - 1;
    }

    Node* column_for(Node* value) {
        return as_node(makeVar(1, static_cast<AttrNumber>(index_of(value) + 1), exprType(value),
                               exprTypmod(value), exprCollation(value), 0));
    }

private:
    std::vector<Node*> values_;
};

// A guarded body that gives what is to stand for a node, or null to look at the node's parts.
using Replacer = pg::FunctionRef<Node*(Node*)>;

Node* replace_parts(Node* node, void* context) {
    if (node == nullptr) {
        return nullptr;
    }
    const bool is_value = !IsA(node, List) && !IsA(node, TargetEntry) && !IsA(node, CaseWhen) &&
                          !IsA(node, NamedArgExpr) && !IsA(node, Query);
    Node* replacement = is_value ? (*static_cast<Replacer*>(context))(node) : nullptr;
    return replacement != nullptr ? replacement
                                  : pg::compat::mutate_expression(node, replace_parts, context);
}

template <typename T>
T* replaced(T* node, Replacer replacer) {
    return reinterpret_cast<T*>(pg::call([&] { return replace_parts(as_node(node), &replacer); }));
}

// Guarded. Whether it has a part that stands for a value of the expression around it, as the WHEN
// of a simple CASE does.
bool has_placeholder(Node* node, void* context) {
    return node != nullptr && (IsA(node, CaseTestExpr) || IsA(node, Param) ||
                               pg::compat::walk_expression(node, has_placeholder, context));
}

// Guarded.
bool is_correlated_subquery(Node* node) {
    return IsA(node, SubLink) && !is_closed(castNode(Query, castNode(SubLink, node)->subselect));
}

// Guarded.
bool depends_on_rows(Node* node, void* context) {
    return node != nullptr &&
           (IsA(node, Var) || IsA(node, Aggref) || is_correlated_subquery(node) ||
            pg::compat::walk_expression(node, depends_on_rows, context));
}

void note_sublinks(Query* query) {
    query->hasSubLinks = !shape::nodes_tagged<SubLink>(T_SubLink, as_node(query)).empty();
}

// The level's FROM and WHERE, with no output yet.
Query* joined_rows_of(const Query* level) {
    Query* rows = pg::call([&] { return shape::copy_of(level); });
    rows->targetList = rows->groupClause = rows->groupingSets = rows->windowClause = NIL;
    rows->distinctClause = rows->sortClause = NIL;
    rows->havingQual = rows->limitCount = rows->limitOffset = nullptr;
    rows->limitOption = LIMIT_OPTION_COUNT;
    rows->hasAggs = rows->hasWindowFuncs = rows->hasTargetSRFs = false;
    rows->hasDistinctOn = rows->groupDistinct = false;
    return rows;
}

// Guarded. Groups by the last column of the output, with its type's own equality.
void group_by_last_column(Query* query) {
    TargetEntry* target = llast_node(TargetEntry, query->targetList);
    SortGroupClause* clause = makeNode(SortGroupClause);
    clause->tleSortGroupRef = assignSortGroupRef(target, query->targetList);
    get_sort_group_operators(exprType(as_node(target->expr)), false, true, false, &clause->sortop,
                             &clause->eqop, nullptr, &clause->hashable);
    query->groupClause = lappend(query->groupClause, clause);
}

// With these a group's stored row is enough to subtract rows from.
void add_counts(Query* layer) {
    Held outputs;
    for (const TargetEntry* target : elements<TargetEntry>(layer->targetList)) {
        pg::call([&] { outputs.index_of(as_node(target->expr)); });
    }
    const std::size_t given = outputs.values().size();
    for (Aggref* call : shape::nodes_tagged<Aggref>(T_Aggref, as_node(layer->targetList))) {
        pg::call([&] { for_each_companion(call, [&](Node* other) { outputs.index_of(other); }); });
    }
    pg::call([&] {
        outputs.index_of(count_of_rows());
        for (std::size_t index = given; index < outputs.values().size(); ++index) {
            shape::add_output(layer, outputs.values()[index]);
        }
    });
    layer->hasAggs = true;
}

Oid table_if_storable(const Candidate& candidate, TableSource table_for) {
    const std::vector<TargetEntry*> targets = elements<TargetEntry>(candidate.query->targetList);
    const bool is_storable =
        !targets.empty() && targets.size() < MaxHeapAttributeNumber / 2 &&
        std::ranges::all_of(targets, [](const TargetEntry* target) {
            return pg::call([&] { return can_be_stored(as_node(target->expr)); });
        });
    note_sublinks(candidate.query);
    return is_storable ? table_for(candidate) : InvalidOid;
}

// The level's order, if all of it is in the layer's columns and the rest takes just the first rows.
List* order_in_layer(const Query* level, List* targets) {
    List* order = NIL;
    for (SortGroupClause* clause : elements<SortGroupClause>(level->sortClause)) {
        Node* key = pg::call([&] { return get_sortgroupclause_expr(clause, targets); });
        if (level->limitCount == nullptr || !IsA(key, Var)) {
            return NIL;
        }
        order = pg::call([&] { return lappend(order, shape::copy_of(clause)); });
        llast_node(SortGroupClause, order)->tleSortGroupRef = castNode(Var, key)->varattno;
    }
    return order;
}

Query* select_from(const std::string& from, List* targets) {
    Query* rest = pg::prepare({.text = "SELECT FROM " + from});
    rest->targetList = targets;
    return rest;
}

void take_order_and_limit(const Query* level, Query* rest) {
    rest->sortClause = level->sortClause;
    rest->limitCount = level->limitCount;
    rest->limitOffset = level->limitOffset;
    rest->limitOption = level->limitOption;
    note_sublinks(rest);
}

// All that comes after the level's grouping.
void take_later_stages(const Query* level, Query* rest) {
    rest->hasWindowFuncs = level->hasWindowFuncs;
    rest->windowClause = level->windowClause;
    rest->hasTargetSRFs = level->hasTargetSRFs;
    rest->hasDistinctOn = level->hasDistinctOn;
    rest->distinctClause = level->distinctClause;
    take_order_and_limit(level, rest);
}

// Takes a level's aggregates in two steps. With one DISTINCT argument or none there is one layer.
// With more, each has its own, and the rest reads them one after the other:
//
//     SELECT g, count(DISTINCT x), count(DISTINCT y), sum(z) FROM t GROUP BY g
//
//     first layer     SELECT g, x, sum(z) FROM t GROUP BY g, x
//     second layer    SELECT g, y FROM t GROUP BY g, y
//     rest            SELECT g, count(x), count(y), sum(sum) FROM
//                     (SELECT g, x, NULL, sum FROM first UNION ALL SELECT g, NULL, y, NULL FROM
//                     second) GROUP BY g
class Regrouping {
public:
    explicit Regrouping(const OpenLevel& level) : level_(level), query_(level.query()) {}

    Query* cut(TableSource table_for) {
        const auto replacer = [this](Node* node) { return replace(node); };
        List* targets = replaced(query_->targetList, replacer);
        Node* having = replaced(query_->havingQual, replacer);
        if (!is_possible_ || !can_group_as_it_does() || distinct_.size() > kMostDistinctArguments) {
            return nullptr;
        }
        for (Node* column : level_.probed_columns()) {
            keys_.insert(pg::call([&] { return held_.index_of(column); }));
        }
        std::erase_if(distinct_, [&](std::size_t index) { return keys_.contains(index); });

        for (std::size_t arm = 0; arm < std::max<std::size_t>(distinct_.size(), 1); ++arm) {
            if (!make_layer(arm, table_for)) {
                return nullptr;
            }
        }
        Query* rest = select_from(all_layers(), targets);
        rest->havingQual = having;
        rest->hasAggs = query_->hasAggs;
        rest->groupClause = pg::call([&] { return list_copy(query_->groupClause); });
        rest->groupingSets = query_->groupingSets;
        rest->groupDistinct = query_->groupDistinct;
        take_later_stages(query_, rest);
        pg::call([&] { finish_grouping(rest); });
        return rest;
    }

private:
    struct Arm {
        std::string table;
        std::map<std::size_t, int> columns; // of the held values that it has
    };

    // Guarded.
    Node* replace(Node* node) {
        if (level_.is_group(node) || IsA(node, Var)) {
            is_possible_ &= shape::default_equality(node) != InvalidOid;
            if (!level_.is_group(node)) {
                decided_.push_back(held_.column_for(node));
            }
            const std::size_t index = held_.index_of(node);
            keys_.insert(index);
            return held_.column_for(node);
        }
        const Aggref* call = IsA(node, Aggref) ? castNode(Aggref, node) : nullptr;
        if (is_correlated_subquery(node) || (call != nullptr && !can_regroup(call))) {
            is_possible_ = false;
            return node;
        }
        if (call == nullptr) {
            return nullptr;
        }
        if (call->aggdistinct == NIL) {
            return combine_partials(call, [this](Node* part) { return held_.column_for(part); });
        }
        Node* argument = distinct_argument(call);
        const std::size_t index = held_.index_of(argument);
        if (std::ranges::count(distinct_, index) == 0) {
            distinct_.push_back(index);
        }
        // A column that every layer is grouped by comes once from each of them.
        const bool may_repeat = query_->groupingSets != NIL || !level_.probed_columns().empty() ||
                                level_.is_group(argument) || query_->constraintDeps != NIL;
        return aggregate_distinct_column(call, held_.column_for(argument), may_repeat);
    }

    // A column outside the groups must be one that a primary key among them decides. It could also
    // be a part of what a join's column is another name for.
    bool can_group_as_it_does() const {
        const auto is_of_join = [&](const Var* column) {
            return shape::entry_at(query_, column->varno)->rtekind == RTE_JOIN;
        };
        const auto is_constant = [](Node* group) {
            return !pg::call([&] { return depends_on_rows(group, nullptr); });
        };
        if (query_->groupingSets != NIL) {
            return decided_.empty() && std::ranges::none_of(level_.groups(), is_constant);
        }
        return decided_.empty() ||
               std::ranges::none_of(shape::columns_in(as_node(query_->targetList)), is_of_join);
    }

    bool make_layer(std::size_t arm, TableSource table_for) {
        Query* layer = joined_rows_of(query_);
        std::map<std::size_t, int> columns;
        for (std::size_t index = 0; index < held_.values().size(); ++index) {
            Node* value = held_.values()[index];
            const bool is_partial = IsA(value, Aggref);
            if (is_partial ? arm != 0 : !keys_.contains(index) && distinct_[arm] != index) {
                continue;
            }
            pg::call([&] {
                shape::add_output(layer, shape::copy_of(value));
                if (!is_partial) {
                    group_by_last_column(layer);
                }
            });
            columns[index] = list_length(layer->targetList);
        }
        add_counts(layer);
        const Oid table = table_if_storable({core::Cut::finer_groups, layer}, table_for);
        if (table != InvalidOid) {
            arms_.push_back({pg::sql_name(table), std::move(columns)});
        }
        return table != InvalidOid;
    }

    // An item of FROM that begins with all the held values. Where a layer lacks one, it gives a
    // field of another's null row: that has just the type, and meets no constraint of a domain.
    std::string all_layers() const {
        std::vector<std::string> selects;
        for (const Arm& arm : arms_) {
            std::vector<std::string> outputs;
            for (std::size_t index = 0; index < held_.values().size(); ++index) {
                const auto has_it = [&](const Arm& each) { return each.columns.contains(index); };
                const Arm& holder = has_it(arm) ? arm : *std::ranges::find_if(arms_, has_it);
                outputs.push_back(fmt("{}c{}", has_it(arm) ? "" : fmt("(NULL::{}).", holder.table),
                                      holder.columns.at(index)));
            }
            selects.push_back(fmt("SELECT {} FROM {}", join(outputs, ", "), arm.table));
        }
        return arms_.size() == 1 ? arms_.front().table
                                 : fmt("({}) AS layers", join(selects, " UNION ALL "));
    }

    // Guarded. A layer has no primary key, so the decided columns are grouped by too. The parser
    // gives grouping sets the form that this version's planner expects.
    void finish_grouping(Query* rest) const {
        for (Node* column : decided_) {
            shape::add_output(rest, column);
            llast_node(TargetEntry, rest->targetList)->resjunk = true;
            group_by_last_column(rest);
        }
        if (rest->groupingSets != NIL) {
            ParseState* parser = make_parsestate(nullptr);
            parser->p_rtable = rest->rtable;
            parseCheckAggregates(parser, rest);
            free_parsestate(parser);
        }
    }

    const OpenLevel& level_;
    const Query* query_;
    Held held_;
    std::set<std::size_t> keys_;        // the held values that every layer is grouped by
    std::vector<std::size_t> distinct_; // those that one layer is
    std::vector<Node*> decided_;
    std::vector<Arm> arms_;
    bool is_possible_ = true;
};

} // namespace

// The layer computes as much of each expression as it can. It shows each aggregate too, so that
// rows can be added to a group without reading the group again.
Query* cut_below_stages(const OpenLevel& level, core::Cut cut, TableSource table_for) {
    const Query* query = level.query();
    Held held;
    bool is_possible = query->setOperations == nullptr;
    const auto replacer = [&](Node* node) -> Node* {
        if (level.is_group(node) || IsA(node, Aggref) || IsA(node, Var)) {
            return held.column_for(node);
        }
        if (is_correlated_subquery(node) || IsA(node, GroupingFunc)) {
            is_possible &= !level.is_for_rest(node);
            return held.column_for(node);
        }
        const bool can_hold = depends_on_rows(node, nullptr) && !level.is_for_rest(node) &&
                              !has_placeholder(node, nullptr) && can_be_stored(node);
        return can_hold ? held.column_for(node) : nullptr;
    };
    List* targets = replaced(query->targetList, replacer);

    Query* layer = joined_rows_of(query);
    Node* later_conditions = nullptr;
    for (Node* condition : level.having()) {
        const bool is_later = pg::call([&] { return level.is_for_rest(condition); });
        Node* placed = is_later ? replaced(condition, replacer) : condition;
        Node*& conditions = is_later ? later_conditions : layer->havingQual;
        conditions = pg::call([&] { return make_and_qual(conditions, shape::copy_of(placed)); });
    }
    for (Aggref* call : level.aggregates()) {
        pg::call([&] { held.index_of(as_node(call)); });
    }
    if (cut == core::Cut::joined_rows) {
        for (Node* column : level.probed_columns()) {
            pg::call([&] { held.index_of(column); });
        }
    }
    for (Node* value : held.values()) {
        pg::call([&] { shape::add_output(layer, shape::copy_of(value)); });
    }
    if (cut == core::Cut::groups) {
        layer->groupClause = pg::call([&] { return shape::copy_of(query->groupClause); });
        for (std::size_t n = 0; n < level.groups().size(); ++n) {
            const auto index =
                static_cast<int>(pg::call([&] { return held.index_of(level.groups()[n]); }));
            list_nth_node(TargetEntry, layer->targetList, index)->ressortgroupref = index + 1;
            list_nth_node(SortGroupClause, layer->groupClause, static_cast<int>(n))
                ->tleSortGroupRef = index + 1;
        }
        add_counts(layer);
    }

    const bool takes_top = !query->hasWindowFuncs && query->distinctClause == NIL;
    const Candidate candidate{cut, layer, takes_top ? order_in_layer(query, targets) : NIL};
    const Oid table = is_possible ? table_if_storable(candidate, table_for) : InvalidOid;
    if (table == InvalidOid) {
        return nullptr;
    }
    Query* rest = select_from(pg::sql_name(table), targets);
    rest->jointree->quals = later_conditions;
    take_later_stages(query, rest);
    return rest;
}

// The layer shows the entries that serve only for sorting or partitioning too, which gives it its
// key. The rest sorts in either cut, since a level above may use the order.
Query* cut_above_stages(const Query* level, core::Cut cut, TableSource table_for) {
    Query* layer = pg::call([&] { return shape::copy_of(level); });
    List* targets = pg::call([&] { return shape::copy_of(level->targetList); });
    for (TargetEntry* target : elements<TargetEntry>(targets)) {
        TargetEntry* held = list_nth_node(TargetEntry, layer->targetList, target->resno - 1);
        pg::call([&] {
            held->resjunk = false;
            held->resname = psprintf("c%d", held->resno);
            target->expr = &makeVarFromTargetEntry(1, held)->xpr;
        });
    }
    const bool keeps_limit = cut == core::Cut::result;
    if (!keeps_limit) {
        layer->limitCount = layer->limitOffset = nullptr;
        layer->limitOption = LIMIT_OPTION_COUNT;
        layer->sortClause = layer->hasDistinctOn ? layer->sortClause : NIL;
    }
    const Oid table = table_if_storable(
        {cut, layer, keeps_limit ? NIL : order_in_layer(level, targets)}, table_for);
    if (table == InvalidOid) {
        return nullptr;
    }
    Query* rest = select_from(pg::sql_name(table), targets);
    rest->sortClause = level->sortClause;
    if (!keeps_limit) {
        take_order_and_limit(level, rest);
    }
    return rest;
}

Query* cut_into_finer_groups(const OpenLevel& level, TableSource table_for) {
    return Regrouping(level).cut(table_for);
}

} // namespace strata::layers
