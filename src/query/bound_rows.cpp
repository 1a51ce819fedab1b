#include "query/bound_rows.h"

#include "bounds/builtin.h"
#include "bounds/trend.h"
#include "pg/columns.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/time.h"
#include "shape/edits.h"

extern "C" {
#include <catalog/namespace.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
}

namespace strata {
namespace {

// How far from the clock a turn is looked for.
constexpr std::int64_t kDaysSearched = 100'000;

// Guarded.
Oid built_in_operator(const char* name, Oid left, Oid right) {
    return OpernameGetOprid(
        lappend(lappend(NIL, makeString(pstrdup("pg_catalog"))), makeString(pstrdup(name))), left,
        right);
}

// The inequalities that decide a comparison. They share its arguments.
std::vector<Node*> cuts_of(Node* comparison) {
    const OpExpr* op = IsA(comparison, OpExpr) ? castNode(OpExpr, comparison) : nullptr;
    if (op == nullptr || bounds::comparison_kind(op->opno) != bounds::TimeOperator::Kind::equal) {
        return {comparison};
    }
    std::vector<Node*> cuts;
    for (const char* name : {"<", "<="}) {
        cuts.push_back(pg::call([&] {
            Oid left = InvalidOid;
            Oid right = InvalidOid;
            op_input_types(op->opno, &left, &right);
            OpExpr* cut = makeNode(OpExpr);
            *cut = *op;
            cut->opno = built_in_operator(name, left, right);
            cut->opfuncid = get_opcode(cut->opno);
            return cut->opno == InvalidOid ? comparison : pg::as_node(cut);
        }));
    }
    return cuts;
}

// Whether the node has all the comparison's columns and none of its readings, and can be counted.
bool can_be_subject(const shape::MovingBound& bound, Node* node) {
    const auto is_reading = [&](Node* part) {
        return std::ranges::count(bound.readings, part) != 0;
    };
    if (IsA(node, CaseWhen) ||
        shape::columns_in(node).size() != shape::columns_in(bound.comparison).size() ||
        !pg::find_nodes(node, pg::Depth::this_query, is_reading).empty()) {
        return false;
    }
    const Oid type = shape::base_type_of(node);
    return pg::time_type_of(type) || pg::is_integer_type(type);
}

} // namespace

bool may_look_up(const shape::MovingBound& bound) {
    const Oid table = bound.table->entry->relid;
    return pg::may_see_all_rows(table, GetUserId()) &&
           pg::relation_kind(table) != RELKIND_FOREIGN_TABLE &&
           std::ranges::all_of(shape::columns_in(bound.comparison), [&](const Var* column) {
               return pg::may_read_column(table, pg::column_name(table, column->varattno),
                                          GetUserId());
           });
}

OrderedBound::OrderedBound(const shape::Rel& table, Node* subject, std::int64_t swing)
    : table_(&table), subject_(subject), type_(shape::base_type_of(subject)),
      swing_(type_ == TIMESTAMPOID || type_ == TIMESTAMPTZOID ? swing : 0) {
}

std::optional<OrderedBound> OrderedBound::of(const shape::MovingBound& bound) {
    const std::vector<Node*> cuts = cuts_of(bound.comparison);
    Node* column = pg::as_node(shape::columns_in(bound.comparison).front());
    for (std::vector<Node*> path = shape::path_to(cuts.front(), column); path.size() > 1;
         path.pop_back()) {
        const std::optional<bounds::Trend> trend = can_be_subject(bound, path.back())
                                                       ? bounds::trend_up(path, bounds::Trend{})
                                                       : std::nullopt;
        if (trend && !trend->may_wrap) {
            OrderedBound ordered(*bound.table, path.back(), trend->swing);
            ordered.inequality_ = cuts.front();
            for (Node* cut : cuts) {
                ordered.cuts_.emplace_back(shape::with_replacements(
                    cut, {{path.back(), pg::Evaluator::variable(ordered.type_)}}));
            }
            return ordered;
        }
    }
    return std::nullopt;
}

bool OrderedBound::answer(std::size_t cut, std::int64_t subject, core::Instant clock) const {
    return cuts_[cut].is_true_at(clock, Int64GetDatum(subject));
}

std::optional<core::Turn> OrderedBound::turn(std::size_t cut, core::Instant clock) const {
    const core::Test test = [&](std::int64_t subject) { return answer(cut, subject, clock); };
    switch (type_) {
    case INT2OID:
        return core::find_turn(0, PG_INT16_MAX, 0, test);
    case INT4OID:
        return core::find_turn(0, PG_INT32_MAX, 0, test);
    case INT8OID:
        return core::find_turn(0, PG_INT64_MAX, 0, test);
    case DATEOID:
        return core::find_turn(clock / core::kDay, kDaysSearched, 0, test);
    default:
        return core::find_turn(clock, kDaysSearched * core::kDay, swing_, test);
    }
}

Node* OrderedBound::compared(const char* op, std::int64_t value) const {
    return pg::call([&] {
        Const* limit =
            makeConst(type_, -1, InvalidOid, get_typlen(type_), Int64GetDatum(value), false, true);
        return pg::as_node(make_opclause(built_in_operator(op, type_, type_), BOOLOID, false,
                                         reinterpret_cast<Expr*>(subject_), &limit->xpr, InvalidOid,
                                         InvalidOid));
    });
}

Query* OrderedBound::select_nearest(std::int64_t value, bool is_above) const {
    Query* query = pg::prepare(
        {.text = fmt("SELECT NULL::{} FROM {} ORDER BY 1 {} LIMIT 1", pg::type_name(type_),
                     pg::sql_name(table_->entry->relid), is_above ? "ASC" : "DESC")});
    Node* condition = compared(is_above ? ">=" : "<", value);
    pg::call([&] {
        linitial_node(TargetEntry, query->targetList)->expr =
            reinterpret_cast<Expr*>(shape::copy_of(subject_));
        query->jointree->quals = shape::copy_of(condition);
    });
    return query;
}

std::int64_t OrderedBound::subject_in(TupleTableSlot* row) const {
    const Datum value = row->tts_values[0];
    return type_ == INT2OID                       ? DatumGetInt16(value)
           : type_ == INT4OID || type_ == DATEOID ? DatumGetInt32(value)
                                                  : DatumGetInt64(value);
}

} // namespace strata
