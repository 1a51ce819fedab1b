// The aggregates that can be merged, each as partial aggregates that add and subtract.
//
// avg(x), for one, is count(x) and sum(x). The arithmetic is SQL's own, so that the result is the
// aggregate's to the last digit.
#pragma once

#include "pg/guard.h"

namespace strata {

struct Partial {
    std::string name;
    Oid type;
    Oid collation;
    std::string of_rows; // an aggregate of the argument
    std::string
        of_subtotals; // an aggregate of such partials, of which those with sign < 0 are removed
};

class Aggregate {
public:
    // Nothing if it cannot be merged exactly. Its argument is called x<number>.
    static std::optional<Aggregate> of(Aggref* call, int number);

    // A guarded body. Its argument, or NULL for a row that its FILTER rejects.
    Node* argument() const;

    std::vector<Partial> partials() const;

    // An aggregate of the subtotals: whether what was removed could be subtracted. Empty if it
    // always can.
    std::string can_subtract() const;

    // Its value, as an expression of merged partials.
    std::string value() const;

    // Whether its value is enough to add further rows to. If so, partials_for() makes partials that
    // serve for that, though not for subtracting.
    bool can_resume() const { return function_ != Function::avg; }
    void partials_for(Datum value, bool is_null, Datum* partials, bool* nulls) const;

private:
    enum class Function { count, sum, avg, min, max, bool_and, bool_or };

    Aggregate(Aggref* call, Function function, int number)
        : call_(call), function_(function), number_(number) {}

    Oid argument_type() const { return linitial_oid(call_->aggargtypes); }

    // Replaces each "#" with the aggregate's number.
    std::string numbered(const std::string& sql) const;

    Aggref* call_;
    Function function_;
    int number_;
};

} // namespace strata
