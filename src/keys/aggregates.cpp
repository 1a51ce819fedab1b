#include "keys/aggregates.h"

#include "keys/group_identity.h"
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
    Aggregate aggregate(call, found->second, number);
    if (!aggregate.sums()) {
        return pg::call([&] { return type_is_rowtype(call->aggtype); }) ? std::nullopt
                                                                        : std::optional(aggregate);
    }
    constexpr Oid kExactTypes[] = {INT2OID, INT4OID, INT8OID, NUMERICOID};
    if (std::ranges::count(kExactTypes, aggregate.argument_type()) == 0) {
        return std::nullopt;
    }
    aggregate.has_scales_ =
        !has_one_spelling(shape::without_relabeling(aggregate.first_argument()));
    return aggregate;
}

Node* Aggregate::first_argument() const {
    return call_->args == NIL ? nullptr
                              : pg::as_node(linitial_node(TargetEntry, call_->args)->expr);
}

Node* Aggregate::argument() const {
    auto* value =
        reinterpret_cast<Expr*>(function_ == Function::count ? makeBoolConst(true, false)
                                                             : shape::copy_of(first_argument()));
    if (function_ == Function::count && !call_->aggstar) {
        value = shape::make_case(shape::make_not_null_test(first_argument()), value);
    }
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

// Rows of one scale either all have a value or all lack one, so counting them need not compute the
// argument again. NaN and the infinities have no scale, like NULL, but their count does not matter.
std::vector<Partial> Aggregate::partials() const {
    std::vector<Partial> partials;
    const auto add = [&](const char* name, Oid type, const std::string& of_rows,
                         const std::string& of_subtotals) {
        partials.push_back({numbered(name), type,
                            type == call_->aggtype ? call_->aggcollid : InvalidOid,
                            numbered(of_rows), numbered(of_subtotals)});
    };
    if (is_extreme()) {
        const char* name = function_ == Function::min ? "min" : "max";
        add("extreme#", call_->aggtype, fmt("{}(x#)", name),
            fmt("{}(extreme#) FILTER (WHERE sign > 0)", name));
        return partials;
    }
    add("count#", INT8OID,
        has_scales_ ? "CASE WHEN sum(x#) IS NULL THEN 0 ELSE count(*) END" : "count(x#)",
        "sum(count# * sign)::int8");
    if (sums()) {
        const Oid type =
            argument_type() == INT2OID || argument_type() == INT4OID ? INT8OID : NUMERICOID;
        add("sum#", type, "sum(x#)",
            fmt("CASE WHEN sum(count# * sign) > 0 THEN sum(sum# * sign)::{} END",
                pg::type_name(type)));
    } else if (function_ != Function::count) {
        add("true#", INT8OID, "count(*) FILTER (WHERE x#)", "sum(true# * sign)::int8");
    }
    return partials;
}

std::string Aggregate::can_subtract() const {
    if (is_extreme()) {
        const char* name = function_ == Function::min ? "min" : "max";
        return numbered(fmt(
            "({}(extreme#) FILTER (WHERE sign < 0) {} {}(extreme#) FILTER (WHERE sign > 0)) IS NOT FALSE",
            name, function_ == Function::min ? ">" : "<", name));
    }
    // Only NaN and the infinities have no scale.
    return sums() && argument_type() == NUMERICOID
               ? numbered("(count(sum#) FILTER (WHERE sign < 0) = 0 OR "
                          "count(sum#) = count(scale(sum#)))")
               : "";
}

std::string Aggregate::value() const {
    constexpr const char* kValues[] = {"coalesce(sum(count#), 0)::int8",
                                       "sum(sum#)",
                                       "sum(sum#) / nullif(sum(count#), 0)",
                                       "min(extreme#)",
                                       "max(extreme#)",
                                       "sum(true#) = nullif(sum(count#), 0)",
                                       "CASE WHEN sum(count#) > 0 THEN sum(true#) > 0 END"};
    return numbered(kValues[static_cast<int>(function_)]) +
           (function_ == Function::sum && call_->aggtype == INT8OID ? "::int8" : "");
}

bool Aggregate::is_counted_by(const Aggregate& other) const {
    return is_sum_of_one_scale() && other.function_ == Function::count && pg::call([&] {
               return equal(first_argument(), other.first_argument()) &&
                      equal(call_->aggfilter, other.call_->aggfilter);
           });
}

// An unknown count is taken for 0 or 1, which decides what further rows need to know.
void Aggregate::partials_for(Datum value, bool is_null, std::optional<Datum> count, Datum* partials,
                             bool* nulls) const {
    if (is_own_partial()) {
        partials[0] = value;
        nulls[0] = is_null;
        return;
    }
    partials[0] = count.value_or(Int64GetDatum(is_null ? 0 : 1));
    partials[1] = sums() ? value : Int64GetDatum(!is_null && DatumGetBool(value) ? 1 : 0);
    nulls[0] = false;
    nulls[1] = sums() && is_null;
}

} // namespace strata
