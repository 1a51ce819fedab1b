// The change of a query that only joins and filters, as a sum of queries on the changed rows.
//
// Give each added row the sign 1, each removed row -1, and a joined row the product of its parts'
// signs. A table as it was is then the table as it is, less its change. Multiplied out, that gives
//
//     change of (R join S)  =  (dR join S) + (R join dS) - (dR join dS)
//
// and in general a term for each set of changed tables, which is subtracted if the set is even. So
// every term starts from changed rows, and reads the other tables as they are now, by their
// indexes. Each read of a table counts as a table of its own, which takes care of self-joins.
//
// A term may join rows that never existed together. Such a row cancels against another term's, and
// nothing may be concluded from it before that. It may also raise an error that the query would
// not.
#pragma once

#include "keys/left_joins.h"
#include "pg/sql.h"

namespace strata {

struct ChangedRows {
    std::vector<AttrNumber> columns; // of the table, with which the spools begin
    pg::Spool removed;
    pg::Spool added;
};

using Changes = std::map<const shape::Rel*, ChangedRows>;

// For each query that has been searched, the entries of which it may read whole rows. Without this,
// the query would be searched again for each of its tables.
using WholeRows = std::map<const Query*, std::set<int>>;

// Whether a change to the table has terms in the rows that `top` selects from.
bool has_terms(const shape::Rel& table, const shape::Rel& top, WholeRows& known);

class Terms {
public:
    // Nothing if they would be too many. May read the tables, under the active snapshot.
    static std::optional<Terms> of(const shape::Shape& shape, const shape::Rel& top,
                                   const Changes& changes);

    std::size_t size() const { return terms_.size(); }

    // `select_rows` is given a copy of the whole query, and returns the level of `top`, made to
    // select what is wanted of each row. The term has those columns and then the sign.
    Query* query(std::size_t n, pg::FunctionRef<Query*(Query*)> select_rows) const;

    // The tables whose changes the term joins, as in "orders and lines".
    std::string describe(std::size_t n) const;

    // Provides the changed rows to any of the queries.
    const pg::Statement& statement() const { return statement_; }

private:
    // Signed rows that take the place of a table.
    struct Factor {
        const shape::Rel* table;
        const ChangedRows* changed;
        const char* name; // in the statement
        bool is_padding;
    };

    Terms(const shape::Shape& shape, const shape::Rel& top) : shape_(&shape), top_(&top) {}

    std::vector<Factor> factors_of(const shape::Rel& table, const ChangedRows& changed);
    Node* put_in_place(const Factor& factor, shape::Edit& edit) const;

    const shape::Shape* shape_;
    const shape::Rel* top_;
    std::vector<std::vector<Factor>> terms_;
    pg::Statement statement_{.snapshot = pg::SnapshotMode::statement};
};

} // namespace strata
