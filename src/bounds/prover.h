// Reasoning about the times in one row of a query: from what is known to what must follow.
#pragma once

#include "bounds/term.h"

namespace strata::bounds {

// Each says that a term is not null and lies in the window.
using Facts = std::map<const Term*, Window>;

// Whether $1 and $2 are known to be the ends of the range, or are taken for any time at all.
enum class Parameters { known, unknown };

class Prover {
public:
    Prover(const shape::Shape& shape, const TimeAxis& time_axis, Parameters parameters);
    Prover(const Prover&) = delete;
    Prover& operator=(const Prover&) = delete;

    const shape::Shape& shape() const { return shape_; }
    const Axis& axis() const { return axis_; }
    Terms& terms() { return terms_; }
    Budget& budget() { return budget_; }

    // Adds a fact, and what it implies for the term's arguments. Says whether any window narrowed.
    // Terms of an outer query are left alone: a subquery's conditions do not filter that query's
    // rows.
    bool learn(Facts& facts, Query* scope, const Term* term, Window window);

    // Whether each window learnt so far for an argument admits only values that meet the fact it
    // came from. Otherwise a limit on a column lets in some rows of a neighbouring bucket.
    bool is_exact() const { return is_exact_; }

    // Adds what follows for rows that also pass the comparisons.
    void deduce(Facts& facts, Query* scope, const std::vector<Comparison>& comparisons);

    // The comparisons that every row of a join has passed.
    const std::vector<Comparison>& passed_by(const Rel& join);

    // The window that the facts give the term. If it has any limit, the term is also not NULL.
    Window required(const Facts& facts, const Term* term);

    // Where the term lies unless it is null, by the facts and by how its value is produced.
    Window possible(const Facts& facts, const Term* term);

    // Where a column of a query's output lies unless it is null.
    Window output(Query* query, AttrNumber column);

    // Whether the facts make a comparison with $1 or $2 true for every range.
    bool implies(const Facts& facts, const Comparison& comparison);

    // Calls `visit` for each arm of a set operation, with the step that converts its column to the
    // type of the whole, if it takes one. The column must be a time.
    void for_each_arm(Query* query, AttrNumber column,
                      pg::FunctionRef<void(Query*, std::optional<Step>)> visit);

private:
    Window supplied(const Term* column);
    Window at_boundary(const Term* term);

    Parameters parameters_;
    const shape::Shape& shape_;
    Budget budget_;
    Axis axis_;
    Terms terms_;
    std::map<std::pair<Query*, AttrNumber>, Window> outputs_;
    std::map<const Rel*, std::vector<Comparison>> passed_;
    bool is_exact_ = true;
};

} // namespace strata::bounds
