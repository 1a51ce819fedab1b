#include "keys/left_joins.h"

#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/subqueries.h"

extern "C" {
#include <catalog/pg_proc.h>
#include <nodes/makefuncs.h>
#include <parser/parse_relation.h>
}

namespace strata {
namespace {

enum class Sides { other, table, both };

Sides sides_in(Node* expression, const shape::Rel& table) {
    const std::vector<Var*> columns = shape::columns_in(expression);
    const auto own = std::ranges::count_if(columns, [&](const Var* column) {
        return column->varlevelsup == 0 && column->varno == table.index;
    });
    return own == 0 ? Sides::other : own == std::ssize(columns) ? Sides::table : Sides::both;
}

Node** side_of(JoinExpr* join, bool is_nullable) {
    return (join->jointype == JOIN_LEFT) == is_nullable ? &join->rarg : &join->larg;
}

bool has_parameter(Node* expression) {
    return !pg::find_nodes(expression, pg::Depth::this_query, [](Node* node) {
                return shape::parameter_of(node) != shape::Parameter::none;
            }).empty();
}

} // namespace

// A subquery in the condition would be a second child of the side.
std::optional<LeftJoin> LeftJoin::of(const shape::Rel& table) {
    const shape::Rel& side = *table.parent;
    if (!side.is_nullable_side() || side.parent->is_full || side.children.size() != 1) {
        return std::nullopt;
    }
    LeftJoin join(table);
    for (Node* condition : side.parent->conditions) {
        const Sides sides = sides_in(condition, table);
        if (sides == Sides::other) {
            join.on_other_side_.push_back(condition);
        } else if (has_parameter(condition) || (sides == Sides::both && !join.add_key(condition))) {
            return std::nullopt;
        } else if (sides == Sides::table) {
            join.on_table_.push_back(condition);
        }
    }
    return join.keys_.empty() ? std::nullopt : std::optional(std::move(join));
}

// The table's rows are counted by their values of the key. So the rows that the equality matches to
// one partner must be those that GROUP BY puts together.
bool LeftJoin::add_key(Node* condition) {
    const std::vector<OpExpr*>& equalities = table_->parent->parent->equalities;
    const auto found = std::ranges::find(equalities, condition, pg::as_node<OpExpr>);
    if (found == equalities.end()) {
        return false;
    }
    OpExpr* equality = *found;
    std::vector<Node*> sides = pg::elements<Node>(equality->args);
    if (sides_in(sides[0], *table_) != Sides::table) {
        std::swap(sides[0], sides[1]);
    }
    keys_.push_back({equality, sides[0]});
    return sides_in(sides[0], *table_) == Sides::table &&
           sides_in(sides[1], *table_) == Sides::other &&
           pg::equality_operator(pg::call([&] { return exprType(sides[0]); })) && pg::call([&] {
               return equality_ops_are_compatible(equality->opno,
                                                  shape::default_equality(sides[0])) &&
                      op_volatile(equality->opno) == PROVOLATILE_IMMUTABLE &&
                      equality->inputcollid == exprCollation(sides[0]);
           });
}

// Makes a query of one relation give the keys of those of its rows that can be partners. The
// relation is the table, or begins with the given columns of it.
Query* LeftJoin::keys_in(Query* rows, const std::vector<AttrNumber>* columns) const {
    const auto on_rows = [&](Node* expression) {
        Node* copy = pg::call([&] { return shape::copy_of(expression); });
        for (Var* column : shape::columns_in(copy)) {
            column->varno = column->varnosyn = 1;
            if (columns != nullptr) {
                column->varattno = column->varattnosyn = static_cast<AttrNumber>(
                    1 + (std::ranges::find(*columns, column->varattno) - columns->begin()));
            }
        }
        return copy;
    };
    for (const Key& key : keys_) {
        Node* value = on_rows(key.value);
        pg::call([&] { shape::add_output(rows, value); });
    }
    for (Node* condition : on_table_) {
        Node* test = on_rows(condition);
        rows->jointree->quals =
            pg::call([&] { return make_and_qual(rows->jointree->quals, test); });
    }
    return rows;
}

// A key that has gained n rows had none before if it has just n now. One that has lost rows has
// lost the last if it has none. Looking up each key can stop at the first row too many; but without
// an index, one join for them all is cheaper.
pg::Spool LeftJoin::padding(const std::vector<AttrNumber>& columns, pg::Spool changed) const {
    std::vector<std::string> names;
    std::vector<std::string> tests;
    for (const Key& key : keys_) {
        const std::string& name = names.emplace_back(fmt("c{}", names.size() + 1));
        tests.push_back(fmt("present.{} {} gains.{}", name,
                            *pg::equality_operator(pg::call([&] { return exprType(key.value); })),
                            name));
    }
    Query* changed_keys = keys_in(
        pg::prepare({.text = "SELECT FROM changed", .tables = {{"changed", changed}}}), &columns);
    pg::call([&] {
        shape::add_output(changed_keys, pg::as_node(makeVar(1, changed.columns()->natts, INT4OID,
                                                            -1, InvalidOid, 0)));
    });
    const std::string keys = join(names, ", ");
    const pg::Statement count{.text =
                                  fmt("SELECT {}, sum(c{}) AS gain FROM changed_keys GROUP BY {}",
                                      keys, names.size() + 1, keys),
                              .tables = {{"changed", changed}},
                              .snapshot = pg::SnapshotMode::statement};
    const auto spool_for = [](const Query* query) {
        return pg::Spool(pg::call([&] { return ExecCleanTypeFromTL(query->targetList); }));
    };
    Query* counting = pg::prepare_over(count, {{"changed_keys", changed_keys}});
    const pg::Spool gains = spool_for(counting);
    pg::stream(counting, count, [&](TupleTableSlot* row) {
        if (DatumGetInt64(row->tts_values[names.size()]) != 0) {
            gains.put(row);
        }
        return true;
    });
    if (gains.rows() == 0) {
        return gains;
    }

    Query* present = keys_in(
        pg::prepare({.text = "SELECT FROM " + pg::sql_name(table_->entry->relid)}), nullptr);
    const std::string outputs = fmt(
        "SELECT gains.{}, CASE WHEN gain < 0 THEN 1 ELSE -1 END AS sign", join(names, ", gains."));
    const pg::Statement by_lookups{
        .text = fmt("{} FROM gains WHERE greatest(gain, 0) = (SELECT count(*) FROM "
                    "(SELECT FROM present WHERE {} LIMIT greatest(gain, 0) + 1) AS found)",
                    outputs, join(tests, " AND ")),
        .tables = {{"gains", gains}},
        .snapshot = pg::SnapshotMode::statement};
    pg::Statement by_join = by_lookups;
    by_join.text = fmt("{} FROM gains LEFT JOIN present ON {} GROUP BY gains.{}, gain "
                       "HAVING greatest(gain, 0) = count(present.c1)",
                       outputs, join(tests, " AND "), join(names, ", gains."));
    const auto tree_of = [&](const pg::Statement& statement) {
        return pg::prepare_over(statement, {{"present", present}});
    };
    const pg::Statement& cheaper = pg::estimate(tree_of(by_lookups), by_lookups).cost <=
                                           pg::estimate(tree_of(by_join), by_join).cost
                                       ? by_lookups
                                       : by_join;
    Query* crossing = tree_of(cheaper);
    const pg::Spool padded = spool_for(crossing);
    padded.fill([&](pg::RowSink sink) { pg::stream(crossing, cheaper, sink); });
    return padded;
}

JoinExpr* LeftJoin::join_in(const shape::Edit& edit) const {
    const std::vector<JoinExpr*> joins = shape::nodes_tagged<JoinExpr>(
        T_JoinExpr, pg::as_node(edit.query_of(*table_->level)->jointree));
    return *std::ranges::find_if(joins, [&](JoinExpr* join) {
        Node* side = *side_of(join, true);
        return join->jointype != JOIN_INNER && IsA(side, RangeTblRef) &&
               castNode(RangeTblRef, side)->rtindex == table_->index;
    });
}

// The planner makes an inner join of this, and so can start from the table's side.
Var* LeftJoin::keep_partners(shape::Edit& edit, Var* sign) const {
    const JoinExpr* join = join_in(edit);
    FromExpr* from = edit.query_of(*table_->level)->jointree;
    pg::call([&] {
        pg::compat::mark_nulled_by(sign, join);
        from->quals = make_and_qual(from->quals, shape::make_not_null_test(pg::as_node(sign)));
    });
    return sign;
}

// "other LEFT JOIN table ON condition" becomes "(other JOIN keys ON condition) LEFT JOIN table ON
// false".
Var* LeftJoin::keep_padding(shape::Edit& edit, Query* keys) const {
    Query* query = edit.query_of(*table_->level);
    JoinExpr* join = join_in(edit);
    RangeTblRef* reference = pg::call([&] {
        ParseState* parser = make_parsestate(nullptr);
        addRangeTableEntryForSubquery(parser, keys, makeAlias("padding", NIL), false, true);
        query->rtable = list_concat(query->rtable, parser->p_rtable);
        free_parsestate(parser);
        return makeNode(RangeTblRef);
    });
    reference->rtindex = list_length(query->rtable);
    const auto column = [&](std::size_t n) {
        return pg::call([&] {
            return makeVarFromTargetEntry(
                reference->rtindex,
                list_nth_node(TargetEntry, keys->targetList, static_cast<int>(n)));
        });
    };
    std::vector<Node*> conditions = on_other_side_;
    for (std::size_t n = 0; n < keys_.size(); ++n) {
        conditions.push_back(shape::with_replacements(pg::as_node(keys_[n].equality),
                                                      {{keys_[n].value, pg::as_node(column(n))}}));
    }
    pg::call([&] {
        Node** other = side_of(join, false);
        FromExpr* from = makeFromExpr(lappend(lappend(NIL, *other), reference), nullptr);
        for (const Node* condition : conditions) {
            from->quals = make_and_qual(from->quals, shape::copy_of(condition));
        }
        *other = pg::as_node(from);
        join->quals = makeBoolConst(false, false);
    });
    return column(keys_.size());
}

} // namespace strata
