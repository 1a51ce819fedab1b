// The rows of a model that a reader has asked for by value, so that others need not be computed.
#pragma once

#include "keys/key_values.h"

namespace strata {

class Focus {
public:
    Focus() = default;

    // Each compares one of the model's columns, as a Var, with a constant or an array of them. It
    // uses the equality that the column is grouped by, so it takes a group whole or not at all.
    explicit Focus(std::vector<Node*> equalities) : equalities_(std::move(equalities)) {}

    // These leave out rows that fail some equality, and may keep others that do.

    // For a query that gives the model's rows.
    Query* narrow(Query* query) const;

    // For a query that has just some of the model's columns in their places, counted from 0.
    Query* narrow(Query* query, const std::vector<int>& columns) const;

    // For keys that consist of the given columns, counted from 1.
    KeyValues narrow(const KeyValues& keys, const std::vector<AttrNumber>& columns) const;

private:
    // `place_of` gives the query's output for a column of the model, or 0 if there is none.
    Query* filter(Query* query, pg::FunctionRef<AttrNumber(AttrNumber)> place_of) const;

    std::vector<Node*> equalities_;
};

} // namespace strata
