// The aggregates that can be merged, each as partial aggregates that add and subtract.
//
// avg(x), for one, is count(x) and sum(x). The arithmetic is SQL's own, so that the result is the
// aggregate's to the last digit.
//
// A numeric sum has the largest scale of its terms, and loses that scale with the last such term.
// So the terms of each scale are summed apart, unless their type fixes it.
#pragma once

#include "pg/guard.h"

namespace strata {

struct Partial {
    std::string name;
    Oid type;
    Oid collation;
    std::string of_rows;      // an aggregate of the argument
    std::string of_subtotals; // an aggregate of such partials, less those with sign < 0
};

class Aggregate {
public:
    // Nothing if it cannot be merged exactly. Its argument is called x<number>.
    static std::optional<Aggregate> of(Aggref* call, int number);

    // A guarded body. As much of its argument as matters, or NULL for a row that FILTER rejects.
    Node* argument() const;

    std::vector<Partial> partials() const;

    // What rows, or subtotals, must have in common to be added up. Empty if nothing.
    std::string kind_of_row() const { return has_scales_ ? numbered("scale(x#)") : ""; }
    std::string kind_of_subtotal() const { return has_scales_ ? numbered("scale(sum#)") : ""; }

    // An aggregate of the subtotals: whether what was removed could be subtracted. Empty if it
    // always can.
    std::string can_subtract() const;

    // Its value, as an aggregate of a group's subtotals.
    std::string value() const;

    // Whether its value is enough to add further rows to, and whether also to subtract some.
    bool can_resume() const { return function_ != Function::avg; }
    bool is_own_partial() const { return function_ == Function::count || is_extreme(); }

    bool is_sum_of_one_scale() const { return function_ == Function::sum && !has_scales_; }

    // Whether it is count(*).
    bool counts_rows() const { return call_->aggstar && call_->aggfilter == nullptr; }

    // Whether it is a sum whose partials are its value and the other's.
    bool is_counted_by(const Aggregate& other) const;

    // Makes the partials for a value. Without the count of its terms, they serve only for adding.
    void partials_for(Datum value, bool is_null, std::optional<Datum> count, Datum* partials,
                      bool* nulls) const;

private:
    enum class Function { count, sum, avg, min, max, bool_and, bool_or };

    Aggregate(Aggref* call, Function function, int number)
        : call_(call), function_(function), number_(number) {}

    bool is_extreme() const { return function_ == Function::min || function_ == Function::max; }
    bool sums() const { return function_ == Function::sum || function_ == Function::avg; }
    Oid argument_type() const { return linitial_oid(call_->aggargtypes); }
    Node* first_argument() const;

    // Replaces each "#" with the aggregate's number.
    std::string numbered(const std::string& sql) const;

    Aggref* call_;
    Function function_;
    int number_;
    bool has_scales_ = false; // it sums numerics whose scales may differ
};

} // namespace strata
