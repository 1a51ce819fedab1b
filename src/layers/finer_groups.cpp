#include "layers/finer_groups.h"

#include "core/format.h"
#include "layers/partial_aggregates.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "shape/edits.h"
#include "shape/expressions.h"

extern "C" {
#include <nodes/nodeFuncs.h>
#include <parser/parse_agg.h>
#include <parser/parse_clause.h>
#include <parser/parse_oper.h>
}

namespace strata::layers {
namespace {

using pg::as_node;

// Each DISTINCT argument has a layer of its own, and so reads the level's rows again.
constexpr std::size_t kMostDistinctArguments = 8;

// Guarded. Groups by the last column of the output, with its type's own equality.
void group_by_last_column(Query* query) {
    TargetEntry* target = llast_node(TargetEntry, query->targetList);
    SortGroupClause* clause = makeNode(SortGroupClause);
    clause->tleSortGroupRef = assignSortGroupRef(target, query->targetList);
    get_sort_group_operators(exprType(as_node(target->expr)), false, true, false, &clause->sortop,
                             &clause->eqop, nullptr, &clause->hashable);
    query->groupClause = lappend(query->groupClause, clause);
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
            return !pg::call([&] { return depends_on_rows(group); });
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

Query* cut_into_finer_groups(const OpenLevel& level, TableSource table_for) {
    return Regrouping(level).cut(table_for);
}

} // namespace strata::layers
