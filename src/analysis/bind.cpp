// Making a query give the rows of a range of intervals.
#include "analysis/analysis.h"

#include "analysis/demand.h"
#include "pg/compat.h"
#include "pg/time.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <parser/parse_relation.h>
#include <utils/typcache.h>
}

namespace strata::analysis {
namespace {

using core::TimeKey;
using core::TimeType;

// The functions down to the next rule are guarded bodies.

Const* make_time(TimeKey key, TimeType type) {
    const int length = type == TimeType::date ? sizeof(int32) : sizeof(int64);
    return makeConst(pg::type_oid(type), -1, InvalidOid, length, pg::time_datum(key, type), false,
                     true);
}

// column >= from AND column < to, as a list. An end that is null is left open.
List* make_limits(Var* column, TimeType type, const TimeKey* from, const TimeKey* to) {
    const Oid base = pg::type_oid(type);
    Expr* value = &column->xpr;
    if (column->vartype != base) {
        value = &makeRelabelType(value, base, -1, InvalidOid, COERCE_IMPLICIT_CAST)->xpr;
    }
    const auto compare = [&](Oid op, TimeKey key) {
        Expr* qual = make_opclause(op, BOOLOID, false, static_cast<Expr*>(copyObjectImpl(value)),
                                   &make_time(key, type)->xpr, InvalidOid, InvalidOid);
        set_opfuncid(castNode(OpExpr, qual));
        return qual;
    };
    const Oid less = lookup_type_cache(base, TYPECACHE_LT_OPR)->lt_opr;
    List* limits = from == nullptr ? NIL : lappend(NIL, compare(get_negator(less), *from));
    return to == nullptr ? limits : lappend(limits, compare(less, *to));
}

Var* make_column(int index, Oid relid, AttrNumber column) {
    Oid type = InvalidOid;
    int32 typmod = -1;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(relid, column, &type, &typmod, &collation);
    return makeVar(index, column, type, typmod, collation, 0);
}

// SELECT * FROM (query) WHERE time >= from AND time < to.
Query* make_filter(Query* query, const TimeAxis& time_axis, TimeKey from, TimeKey to) {
    Query* filter = makeNode(Query);
    filter->commandType = CMD_SELECT;
    filter->querySource = query->querySource;
    filter->canSetTag = query->canSetTag;
    filter->hasRowSecurity = query->hasRowSecurity;

    ParseState* parser = make_parsestate(nullptr);
    addRangeTableEntryForSubquery(parser, query, makeAlias("model", NIL), false, true);
    filter->rtable = parser->p_rtable;
    free_parsestate(parser);

    List* limits = NIL;
    for (int n = 0; n < list_length(query->targetList); ++n) {
        TargetEntry* target = list_nth_node(TargetEntry, query->targetList, n);
        if (target->resjunk) {
            continue;
        }
        Var* column = makeVarFromTargetEntry(1, target);
        filter->targetList =
            lappend(filter->targetList,
                    makeTargetEntry(&column->xpr, target->resno, target->resname, false));
        if (target->resno == time_axis.column) {
            limits = make_limits(column, time_axis.type, &from, &to);
        }
    }
    RangeTblRef* source = makeNode(RangeTblRef);
    source->rtindex = 1;
    filter->jointree = makeFromExpr(lappend(NIL, source), as_node(make_ands_explicit(limits)));
    return filter;
}

// Adds the limits of the table at `place`, if that is under `at`, to the WHERE or ON in which they
// restrict its rows alone. `quals` is that clause for whatever is at `at`, and null if none is.
//
// So the tree stays one that SQL could have given, as extensions that deparse it need. Only a full
// join leaves no such clause: there the table gets a FROM of its own, which the planner accepts.
void add_limits(Node** at, Node** quals, Node** place, Node* limits) {
    check_stack_depth();
    if (at == place && quals != nullptr) {
        *quals = make_and_qual(*quals, limits);
    } else if (at == place) {
        *place = as_node(makeFromExpr(lappend(NIL, *place), limits));
    } else if (IsA(*at, FromExpr)) {
        FromExpr* from = castNode(FromExpr, *at);
        ListCell* item = nullptr;
        foreach (item, from->fromlist) {
            add_limits(reinterpret_cast<Node**>(&lfirst(item)), &from->quals, place, limits);
        }
    } else if (IsA(*at, JoinExpr)) {
        JoinExpr* join = castNode(JoinExpr, *at);
        const auto clause = [&](JoinType padding_it) {
            return join->jointype == JOIN_FULL    ? nullptr
                   : join->jointype == padding_it ? &join->quals
                                                  : quals;
        };
        add_limits(&join->larg, clause(JOIN_RIGHT), place, limits);
        add_limits(&join->rarg, clause(JOIN_LEFT), place, limits);
    }
}

struct Binding {
    const core::Grid* grid;
    core::Range range;
};

// A parameter of any other type is not one that was stored, and is left to raise its own error.
Node* bind_parameters(Node* node, void* context) {
    if (node == nullptr) {
        return nullptr;
    }
    check_stack_depth();
    if (IsA(node, Query)) {
        return as_node(
            pg::compat::mutate_query(castNode(Query, node), bind_parameters, context, 0));
    }
    if (const Parameter which = parameter_of(node); which != Parameter::none) {
        const auto* binding = static_cast<const Binding*>(context);
        const auto n = which == Parameter::start ? binding->range.first : binding->range.end;
        for (const TimeType type : {TimeType::instant, TimeType::wall_clock, TimeType::date}) {
            if (pg::type_oid(type) == getBaseType(exprType(node))) {
                Const* value = make_time(binding->grid->key(n, type), type);
                value->consttype = exprType(node);
                return as_node(value);
            }
        }
    }
    return pg::compat::mutate_expression(node, bind_parameters, context);
}

// ------------------------------------------------------------------------------------------------

// The stretch of a column that any use of the scan needs. An end without a limit is infinite.
core::Period needed(const Axis& axis, const Scan& scan, AttrNumber column, core::Range range) {
    core::Period all{core::kDistantFuture, core::kDistantPast};
    for (const Demand& demand : scan.demands) {
        const auto found = demand.find(column);
        const Window window = found == demand.end() ? Window{} : found->second;
        all.from = std::min(all.from, window.lower ? axis.value_at(*window.lower, range.first)
                                                   : core::kDistantPast);
        all.to = std::max(all.to, window.upper ? axis.value_at(*window.upper, range.end)
                                               : core::kDistantFuture);
    }
    return all;
}

// Restricts the scan to what is needed of it. Says whether that took any limit.
bool limit_scan(const Axis& axis, Oid relid, const Scan& scan, core::Range range) {
    const int index = castNode(RangeTblRef, *scan.place)->rtindex;
    List* limits = NIL;
    for (const auto& demanded : scan.demands.front()) {
        Var* column = pg::call([&] { return make_column(index, relid, demanded.first); });
        const TimeType type = pg::time_type_of(column->vartype).value();
        const core::Period period = needed(axis, scan, demanded.first, range);

        const auto key = [&](std::int64_t time) -> std::optional<TimeKey> {
            if (!core::is_finite(time)) {
                return std::nullopt;
            }
            return type == TimeType::date ? -core::floor_div(-time, core::kDay) : time;
        };
        const auto from = key(period.from);
        const auto to = key(period.to);
        limits = pg::call([&] {
            return list_concat(
                limits, make_limits(column, type, from ? &*from : nullptr, to ? &*to : nullptr));
        });
    }
    if (limits != NIL) {
        Node* top = as_node(scan.query->jointree);
        pg::call(
            [&] { add_limits(&top, nullptr, scan.place, as_node(make_ands_explicit(limits))); });
    }
    return limits != NIL;
}

} // namespace

Query* bind_range(Query* query, const TimeAxis& time_axis, core::Range range) {
    query = pg::call([&] { return static_cast<Query*>(copyObjectImpl(query)); });
    if (has_parameters(query)) {
        Binding binding{&time_axis.grid, range};
        return castNode(Query, pg::call([&] { return bind_parameters(as_node(query), &binding); }));
    }

    Prover prover(query, time_axis, Parameters::unknown);
    const Trace trace =
        trace_demand(prover, query, {{time_axis.column, prover.axis().range(time_axis.type)}});
    bool is_limited = false;
    for (const auto& [entry, scan] : trace.scans) {
        is_limited |= limit_scan(prover.axis(), entry->relid, scan, range);
    }

    // Pushed down to scans that have their limits, the filter would bucket every row twice more and
    // make the planner expect a fraction of them. OFFSET 0 keeps it on top, and plans no node.
    if (is_limited && !trace.met_unknown && query->limitOffset == nullptr) {
        query->limitOffset = pg::call([] {
            return as_node(
                makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true));
        });
    }
    const TimeKey from = time_axis.grid.key(range.first, time_axis.type);
    const TimeKey to = time_axis.grid.key(range.end, time_axis.type);
    return pg::call([&] { return make_filter(query, time_axis, from, to); });
}

} // namespace strata::analysis
