// Time-valued expressions, taken apart into steps. Expressions that must have the same value in a
// row become the same object, however they are spelled and whichever joins lie between them.
//
// A time may pass through another type on its way: a number of seconds (epoch.cpp), or a text or
// the year and month of a date (calendar_fields.cpp). The term of such a value is the time it
// stands for.
#pragma once

#include <tuple>

#include "bounds/axis.h"
#include "bounds/builtin.h"

namespace strata::bounds {

using shape::Budget;
using shape::entry_at;
using shape::output_at;
using shape::Placed;
using shape::Rel;

struct Term {
    enum class Kind {
        column,   // `column` of range table entry `entry`
        start,    // $1
        end,      // $2
        step,     // `step` applied to `first`
        coalesce, // `first`, or `second` if that is null
        series,   // generate_series upward from `first` to `second`
        opaque,   // anything else
    };

    Kind kind = Kind::opaque;
    Query* scope = nullptr;                        // the query in whose rows it has a value
    core::TimeType type = core::TimeType::instant; // of a column or a parameter
    int entry = 0;
    AttrNumber column = 0;
    Node* node = nullptr; // sets apart parameters, series and opaque terms
    Step step{};
    const Term* first = nullptr;
    const Term* second = nullptr;

    // The term to which the first step is applied.
    const Term* root() const;
};

// A condition low <= high, or low < high, that a row must meet. An equality gives two.
struct Comparison {
    const Term* low;
    const Term* high;
    bool is_strict;
    bool is_equality;
    Node* qual;
};

class Terms {
public:
    Terms(const shape::Shape& shape, Axis& axis, Budget& budget)
        : shape_(shape), axis_(axis), budget_(budget) {}

    const Term* of(Query* scope, Node* expression);

    // The same for a column of a subquery's output, which the query above may have read as a time
    // although it has another type.
    const Term* of_output(Query* scope, Node* expression);

    // Times that are equal in any two rows in which these expressions, none of them a time, are.
    std::vector<const Term*> fixed_by(Query* scope, const std::vector<Node*>& keys);

    // For an integer column of a table that has a term, the microseconds that one stands for.
    std::optional<std::int64_t> unit_of(Oid relid, AttrNumber column) const;

    // From here on, a time that is made from another type, or by time_bucket(), is opaque.
    void ignore_other_spellings() { knows_other_spellings_ = false; }

    // The comparisons of times among some conditions that must all be true.
    std::vector<Comparison> comparisons(Query* scope, const std::vector<Node*>& conditions);

    // What the + and - operators and the casts do to a value of the given type.
    const Term* plus(const Term* term, core::TimeType type, core::Span span, int sign);
    const Term* cast(const Term* term, core::TimeType from, core::TimeType to);

private:
    // These return null for what they do not understand.
    const Term* of_var(Query* scope, Var* var);
    const Term* of_coalesce(Query* scope, const CoalesceExpr* coalesce);
    const Term* of_call(Query* scope, Node* call, Oid function, const List* arguments);
    const Term* of_sum(Query* scope, Oid function, const std::vector<Node*>& arguments);
    const Term* of_bucket(Query* scope, Node* call, const std::vector<Node*>& arguments);
    const Term* truncated(Node* call, const Term* term, Node* unit, const Clock* clock);
    const Clock* clock_of(Node* zone);

    const Term* of_other_spelling(Query* scope, Node* expression);
    const Term* of_time_bucket(Query* scope, const FuncExpr* call);
    std::vector<Comparison> comparisons_in(Query* scope, Node* qual);
    std::pair<const Term*, const Term*> operands_of(Query* scope, const OpExpr* comparison);

    // In epoch.cpp. A count is a number of units of so many microseconds since 1970.
    const Term* from_epoch(Query* scope, Node* expression);
    const Term* of_count(Query* scope, Node* number, std::int64_t unit);
    const Term* of_counting_column(Query* scope, const Var* var, std::int64_t unit);
    const Term* toward_zero(const Term* term, Node* call, std::int64_t unit, std::int64_t bias);
    std::optional<std::int64_t> unit_of(Query* scope, Node* number);

    // In calendar_fields.cpp. Fields are a year, then perhaps its month, and so on.
    const Term* from_calendar(Query* scope, Node* expression);
    const Term* of_text(Query* scope, Node* text);
    const Term* of_fields(Query* scope, std::vector<Node*> fields);
    const Term* of_calendar_output(Query* scope, Node* expression);
    const Term* reading_of(Query* scope, Node* time);
    std::optional<std::string> picture_of(Query* scope, Node* text);

    // What computes the Var's column, if that is one of a subquery or of a CTE that is not
    // recursive.
    std::vector<Placed> outputs_behind(Query* scope, const Var* var) const;

    // The term of a subquery's column that is read in this unit. Null if it is also read in
    // another.
    const Term* of_encoded_column(Query* scope, const Var* var, std::int64_t unit);

    const Term* apply(const Term* term, const Step& step);
    const Term* on_clock(const Term* term, const Clock* clock, const Step& step);
    const Term* intern(const Term& term);

    using Key = std::tuple<Term::Kind, Query*, int, AttrNumber, Node*, const Term*, const Term*>;

    const shape::Shape& shape_;
    Axis& axis_;
    Budget& budget_;
    std::multimap<Key, Term> terms_;
    std::map<Node*, const Term*> by_expression_;
    std::map<Node*, std::vector<Comparison>> by_qual_;

    // The units in which outputs of subqueries, and columns of tables, are read.
    static constexpr std::int64_t kCalendar = 0; // no count, but a text or a field
    std::map<Node*, std::int64_t> output_units_;
    std::map<std::pair<Oid, AttrNumber>, std::int64_t> column_units_;
    bool knows_other_spellings_ = true;
};

} // namespace strata::bounds
