// Making a query give the rows of a range of intervals.
#include "analysis/analysis.h"

#include "analysis/builtin.h"
#include "analysis/demand.h"
#include "analysis/limits.h"
#include "pg/compat.h"
#include "pg/time.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parse_relation.h>
}

namespace strata::analysis {
namespace {

using core::TimeType;

// The functions down to the next rule are guarded bodies.

Const* make_time(core::TimeKey key, core::TimeType type) {
    const int length = type == core::TimeType::date ? sizeof(int32) : sizeof(int64);
    return makeConst(pg::type_oid(type), -1, InvalidOid, length, pg::time_datum(key, type), false,
                     true);
}

Var* make_column(int index, Oid relid, AttrNumber column) {
    Oid type = InvalidOid;
    int32 typmod = -1;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(relid, column, &type, &typmod, &collation);
    return makeVar(index, column, type, typmod, collation, 0);
}

// CASE WHEN condition THEN value END.
Expr* make_case(Node* condition, Expr* value) {
    CaseWhen* branch = makeNode(CaseWhen);
    branch->expr = static_cast<Expr*>(copyObjectImpl(condition));
    branch->result = value;
    branch->location = -1;

    CaseExpr* choice = makeNode(CaseExpr);
    choice->casetype = exprType(as_node(value));
    choice->casecollid = exprCollation(as_node(value));
    choice->args = lappend(NIL, branch);
    choice->defresult =
        &makeNullConst(choice->casetype, exprTypmod(as_node(value)), choice->casecollid)->xpr;
    choice->location = -1;
    return &choice->xpr;
}

// Whether a node makes one row's values depend on which other rows are there, other than by
// grouping.
bool relates_rows(Node* node) {
    if (IsA(node, Query)) {
        return castNode(Query, node)->hasDistinctOn ||
               castNode(Query, node)->setOperations != nullptr;
    }
    return IsA(node, WindowFunc) || IsA(node, SubLink) ||
           (IsA(node, JoinExpr) && castNode(JoinExpr, node)->jointype != JOIN_INNER) ||
           (IsA(node, RangeTblEntry) && castNode(RangeTblEntry, node)->lateral &&
            castNode(RangeTblEntry, node)->rtekind == RTE_SUBQUERY) ||
           (IsA(node, CommonTableExpr) && castNode(CommonTableExpr, node)->cterefcount > 1);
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

// The values of a column that any of the demands needs for any of the intervals.
core::RangeSet needed(const Axis& axis, const std::vector<Demand>& demands, AttrNumber column,
                      pg::TimeEncoding encoding, const core::RangeSet& intervals) {
    // The least value of the column that stands for this time or a later one.
    const auto key = [&](std::int64_t time) {
        if (encoding.unit != 0) {
            return encoding.count_from(time);
        }
        return encoding.type == TimeType::date ? -core::floor_div(-time, core::kDay) : time;
    };
    core::RangeSet keys;
    for (const core::Range range : intervals.ranges()) {
        core::Period all{core::kDistantFuture, core::kDistantPast};
        for (const Demand& demand : demands) {
            const auto found = demand.find(column);
            const Window window = found == demand.end() ? Window{} : found->second;
            all.from = std::min(all.from, window.lower ? axis.value_at(*window.lower, range.first)
                                                       : core::kDistantPast);
            all.to = std::max(all.to, window.upper ? axis.value_at(*window.upper, range.end)
                                                   : core::kDistantFuture);
        }

        // A limit that lies beyond the range of timestamps is no limit.
        keys.add({core::is_finite(all.from) ? key(all.from) : core::kDistantPast,
                  core::is_finite(all.to) ? key(all.to) : core::kDistantFuture});
    }
    return keys;
}

// A column that can be limited.
struct Limited {
    Node* value;
    pg::TimeEncoding encoding;
};

// A condition that is met by every row that any of the demands asks for, or null.
Node* limits_for(const Axis& axis, const std::vector<Demand>& demands,
                 const core::RangeSet& intervals,
                 pg::FunctionRef<std::optional<Limited>(AttrNumber)> column_at) {
    Node* all = nullptr;
    for (const auto& [position, window] : demands.front()) {
        if (const std::optional<Limited> column = column_at(position)) {
            Node* limits = make_limits(column->value,
                                       needed(axis, demands, position, column->encoding, intervals),
                                       Infinity::admitted);
            all = pg::call([&] { return make_and_qual(all, limits); });
        }
    }
    return all;
}

// Restricts the scan to what is needed of it. Says whether that took any limit.
bool limit_scan(Prover& prover, Oid relid, const Scan& scan, const core::RangeSet& intervals) {
    const int index = castNode(RangeTblRef, *scan.place)->rtindex;
    Node* limits = limits_for(prover.axis(), scan.demands, intervals, [&](AttrNumber column) {
        Var* value = pg::call([&] { return make_column(index, relid, column); });
        const core::Span unit{.micros = prover.terms().unit_of(relid, column).value_or(0)};
        return std::optional(
            Limited{as_node(value), pg::TimeEncoding::of(value->vartype, unit).value()});
    });
    if (limits != nullptr) {
        restrict_table(scan.query, scan.place, limits);
    }
    return limits != nullptr;
}

// The rows in a window's margin are read only to fill the frames of others, and their own frames
// are cut short. This gives them NULL for whatever is computed from a frame, so that v / sum(v)
// OVER w does not divide by a partial sum that happens to be zero.
void blank_margins(const Axis& axis, Query* query, const std::vector<Demand>& demands,
                   const core::RangeSet& intervals) {
    const auto has_margin = [](const WindowClause* clause) {
        return clause->startOffset != nullptr || clause->endOffset != nullptr;
    };
    if (query->hasDistinctOn || query->hasTargetSRFs || query->groupingSets != NIL ||
        std::ranges::none_of(elements<WindowClause>(query->windowClause), has_margin)) {
        return;
    }
    const auto has = [](Node* expression, NodeTag tag) {
        return !find_nodes(expression, Depth::this_query, [&](Node* node) {
                    return nodeTag(node) == tag;
                }).empty();
    };
    Node* matters = limits_for(axis, demands, intervals, [&](AttrNumber column) {
        Node* value = output_at(query, column);
        const bool is_repeatable = value != nullptr && !has(value, T_WindowFunc) &&
                                   !has(value, T_SubLink) &&
                                   !pg::call([&] { return contain_volatile_functions(value); });
        const auto type = is_repeatable ? pg::time_type_of(base_type_of(value)) : std::nullopt;
        return type ? std::optional(Limited{value, *type}) : std::nullopt;
    });
    for (TargetEntry* target : elements<TargetEntry>(query->targetList)) {
        if (matters != nullptr && has(as_node(target->expr), T_WindowFunc)) {
            target->expr = pg::call([&] { return make_case(matters, target->expr); });
        }
    }
}

// Limits what the query reads to what the intervals need. Says whether that can make stray rows.
bool limit_inputs(Query* query, const TimeAxis& time_axis, const core::RangeSet& intervals) {
    Prover prover(query, time_axis, Parameters::unknown);
    const Trace trace =
        trace_demand(prover, query, {{time_axis.column, prover.axis().range(time_axis.type)}});
    bool is_limited = false;
    for (const auto& [entry, scan] : trace.scans) {
        is_limited |= limit_scan(prover, entry->relid, scan, intervals);
    }
    if (!is_limited) {
        return false;
    }
    for (const auto& [select, demands] : trace.windowed) {
        blank_margins(prover.axis(), select, demands, intervals);
    }

    // Pushed down to scans that have their limits, the filter on the output would bucket every row
    // twice more and make the planner expect a fraction of them. OFFSET 0 keeps it on top, and
    // plans no node.
    if (!trace.met_unknown) {
        pg::call([&] { add_fence(query); });
    }
    return !prover.is_exact() || !find_nodes(as_node(query), Depth::all_queries, [](Node* node) {
                                      return relates_rows(node);
                                  }).empty();
}

Query* copy_of(Query* query) {
    return pg::call([&] { return static_cast<Query*>(copyObjectImpl(query)); });
}

Query* with_parameters(Query* query, const TimeAxis& time_axis, core::Range range) {
    Binding binding{&time_axis.grid, range};
    return castNode(Query, pg::call([&] { return bind_parameters(as_node(query), &binding); }));
}

// SELECT * FROM (query) WHERE the time lies in the intervals.
Query* make_filter(Query* query, const TimeAxis& time_axis, const core::RangeSet& intervals) {
    Query* filter = pg::call([&] { return select_all_from(query); });
    filter->jointree->quals =
        make_limits(output_at(filter, time_axis.column), time_axis, intervals);
    return filter;
}

} // namespace

BoundQuery bind_ranges(Query* query, const TimeAxis& time_axis, const core::RangeSet& intervals) {
    query = copy_of(query);
    if (!has_parameters(query)) {
        const bool has_stray_rows = limit_inputs(query, time_axis, intervals);
        return {make_filter(query, time_axis, intervals), has_stray_rows};
    }
    if (intervals.ranges().size() == 1) {
        return {with_parameters(query, time_axis, intervals.hull()), false};
    }

    // The parameters span the gaps too, so any row that is computed for a gap is a stray one.
    limit_inputs(query, time_axis, intervals);
    return {make_filter(with_parameters(query, time_axis, intervals.hull()), time_axis, intervals),
            true};
}

Query* filter_output(Query* query, const TimeAxis& time_axis, const core::RangeSet& intervals) {
    return make_filter(copy_of(query), time_axis, intervals);
}

Query* select_all_from(Query* query) {
    Query* wrapper = makeNode(Query);
    wrapper->commandType = CMD_SELECT;
    wrapper->querySource = query->querySource;
    wrapper->canSetTag = query->canSetTag;
    wrapper->hasRowSecurity = query->hasRowSecurity;

    ParseState* parser = make_parsestate(nullptr);
    addRangeTableEntryForSubquery(parser, query, makeAlias("model", NIL), false, true);
    wrapper->rtable = parser->p_rtable;
    free_parsestate(parser);

    for (int n = 0; n < list_length(query->targetList); ++n) {
        TargetEntry* target = list_nth_node(TargetEntry, query->targetList, n);
        if (!target->resjunk) {
            Var* column = makeVarFromTargetEntry(1, target);
            wrapper->targetList =
                lappend(wrapper->targetList,
                        makeTargetEntry(&column->xpr, target->resno, target->resname, false));
        }
    }
    RangeTblRef* source = makeNode(RangeTblRef);
    source->rtindex = 1;
    wrapper->jointree = makeFromExpr(lappend(NIL, source), nullptr);
    return wrapper;
}

void add_fence(Query* query) {
    if (query->limitOffset == nullptr) {
        query->limitOffset = as_node(
            makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true));
    }
}

} // namespace strata::analysis
