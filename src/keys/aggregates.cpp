#include "keys/aggregates.h"

#include "pg/columns.h"
#include "shape/edits.h"

extern "C" {
#include <catalog/pg_aggregate.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
}

namespace strata {

// A floating-point sum depends on the order of its rows.
std::optional<Aggregate> Aggregate::of(Aggref* call, int number) {
    using enum Function;
    constexpr std::pair<std::string_view, Function> kFunctions[] = {
        {"count", count}, {"sum", sum},           {"avg", avg},        {"min", min},
        {"max", max},     {"bool_and", bool_and}, {"every", bool_and}, {"bool_or", bool_or}};
    if (call->aggfnoid >= FirstGenbkiObjectId || call->aggdistinct != NIL ||
        call->aggorder != NIL || call->aggkind != AGGKIND_NORMAL) {
        return std::nullopt;
    }
    const std::string_view name = pg::call([&] { return get_func_name(call->aggfnoid); });
    const auto* found =
        std::ranges::find(kFunctions, name, &std::pair<std::string_view, Function>::first);
    if (found == std::end(kFunctions)) {
        return std::nullopt;
    }
    const Aggregate aggregate(call, found->second, number);
    constexpr Oid kExactTypes[] = {INT2OID, INT4OID, INT8OID, NUMERICOID};
    if (found->second == sum || found->second == avg) {
        return std::ranges::count(kExactTypes, aggregate.argument_type()) != 0
                   ? std::optional(aggregate)
                   : std::nullopt;
    }
    return pg::call([&] { return type_is_rowtype(call->aggtype); }) ? std::nullopt
                                                                    : std::optional(aggregate);
}

Node* Aggregate::argument() const {
    Expr* value = call_->args == NIL
                      ? reinterpret_cast<Expr*>(makeBoolConst(true, false))
                      : shape::copy_of(linitial_node(TargetEntry, call_->args)->expr);
    return pg::as_node(call_->aggfilter == nullptr
                           ? value
                           : shape::make_case(pg::as_node(call_->aggfilter), value));
}

std::string Aggregate::numbered(const std::string& sql) const {
    std::string result;
    for (const char c : sql) {
        result += c == '#' ? std::to_string(number_) : std::string(1, c);
    }
    return result;
}

// A numeric sum has the largest scale of its terms. So their scales are kept too, and a subtotal
// that has no values left gives up its own.
std::vector<Partial> Aggregate::partials() const {
    std::vector<Partial> partials;
    const auto add = [&](const char* name, Oid type, const std::string& of_rows,
                         const std::string& of_subtotals) {
        partials.push_back({numbered(name), type,
                            type == call_->aggtype ? call_->aggcollid : InvalidOid,
                            numbered(of_rows), numbered(of_subtotals)});
    };
    if (function_ == Function::min || function_ == Function::max) {
        const char* name = function_ == Function::min ? "min" : "max";
        add("extreme#", call_->aggtype, fmt("{}(x#)", name),
            fmt("CASE WHEN sum(row_count * sign) > 0 THEN {}(extreme#) FILTER (WHERE sign > 0) END",
                name));
        return partials;
    }
    add("count#", INT8OID, "count(x#)", "sum(count# * sign)::int8");
    if (function_ == Function::bool_and || function_ == Function::bool_or) {
        add("true#", INT8OID, "count(*) FILTER (WHERE x#)", "sum(true# * sign)::int8");
    } else if (function_ != Function::count) {
        const auto if_any = [](const std::string& sql) {
            return fmt("CASE WHEN sum(count# * sign) > 0 THEN {} END", sql);
        };
        const Oid type =
            argument_type() == INT2OID || argument_type() == INT4OID ? INT8OID : NUMERICOID;
        add("sum#", type, "sum(x#)", if_any("sum(sum# * sign)::" + pg::type_name(type)));
        if (argument_type() == NUMERICOID) {
            add("least_scale#", INT4OID, "min(scale(x#))", if_any("min(least_scale#)"));
            add("most_scale#", INT4OID, "max(scale(x#))", if_any("max(most_scale#)"));
        }
    }
    return partials;
}

std::string Aggregate::can_subtract() const {
    if (function_ == Function::min || function_ == Function::max) {
        const char* name = function_ == Function::min ? "min" : "max";
        return numbered(fmt(
            "({}(extreme#) FILTER (WHERE sign < 0) {} {}(extreme#) FILTER (WHERE sign > 0)) IS NOT FALSE",
            name, function_ == Function::min ? ">" : "<", name));
    }
    if ((function_ == Function::sum || function_ == Function::avg) &&
        argument_type() == NUMERICOID) {
        // Only NaN and the infinities have no scale.
        return numbered(
            "(coalesce(sum(count#) FILTER (WHERE sign < 0), 0) = 0 OR sum(count# * sign) = 0 OR "
            "(count(sum#) = count(scale(sum#)) AND min(least_scale#) = max(most_scale#)))");
    }
    return "";
}

std::string Aggregate::value() const {
    constexpr const char* kValues[] = {"count#",
                                       "sum#",
                                       "sum#::numeric / nullif(count#, 0)::numeric",
                                       "extreme#",
                                       "extreme#",
                                       "true# = nullif(count#, 0)",
                                       "CASE WHEN count# > 0 THEN true# > 0 END"};
    return numbered(kValues[static_cast<int>(function_)]);
}

// The count of a sum or of a truth is taken for 0 or 1, which decides what further rows need to
// know.
void Aggregate::partials_for(Datum value, bool is_null, Datum* partials, bool* nulls) const {
    if (function_ == Function::count || function_ == Function::min || function_ == Function::max) {
        partials[0] = value;
        nulls[0] = is_null;
        return;
    }
    const bool is_sum = function_ == Function::sum;
    partials[0] = Int64GetDatum(is_null ? 0 : 1);
    partials[1] = is_sum ? value : Int64GetDatum(!is_null && DatumGetBool(value) ? 1 : 0);
    nulls[0] = false;
    nulls[1] = is_sum && is_null;
}

} // namespace strata
