// Time-valued expressions, taken apart into steps. Expressions that must have the same value in a
// row become the same object, however they are spelled and whichever joins lie between them.
#pragma once

#include <tuple>

#include "analysis/axis.h"
#include "analysis/tree.h"

namespace strata::analysis {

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
    Terms(const Tree& tree, Axis& axis, Budget& budget)
        : tree_(tree), axis_(axis), budget_(budget) {}

    const Term* of(Query* scope, Node* expression);

    // The comparisons of times among the conjuncts of a qual.
    const std::vector<Comparison>& comparisons(Query* scope, Node* qual);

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

    const Term* apply(const Term* term, const Step& step);
    const Term* on_clock(const Term* term, const Clock* clock, const Step& step);
    const Term* intern(const Term& term);

    using Key = std::tuple<Term::Kind, Query*, int, AttrNumber, Node*, const Term*, const Term*>;

    const Tree& tree_;
    Axis& axis_;
    Budget& budget_;
    std::multimap<Key, Term> terms_;
    std::map<Node*, const Term*> by_expression_;
    std::map<Node*, std::vector<Comparison>> by_qual_;
};

} // namespace strata::analysis
