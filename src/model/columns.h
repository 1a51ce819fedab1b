// The one place that maps a query's columns to its model's.
//
// Everything else knows a column by its position in the query's output, counting from 1, and holds
// rows in that order. The table is made in the same order and no column can be dropped from it, but
// its columns can be renamed, and a partition may number them otherwise.
#pragma once

#include "pg/columns.h"

namespace strata {

class Columns {
public:
    explicit Columns(Oid model) : table_(model) {}

    // The shape of a row. These take ACCESS SHARE on the model.
    TupleDesc row() const { return pg::columns_of(table_); }
    int count() const { return row()->natts; }

    // The same, followed by the address of a stored row.
    TupleDesc addressed_row() const;

    // The quoted names, separated by commas: a select list that gives rows of that shape.
    std::string list(const std::string& prefix = "") const {
        return pg::column_list(row(), prefix);
    }

    // Whether rows of the given shape can be taken for the model's.
    bool fits(TupleDesc given) const;

    // Whether a partition has the same columns in the same order, so that the model's rows can be
    // stored in it as they are. One that was attached by hand may not.
    bool are_those_of(Oid table) const;

    // The rest takes no lock.
    std::string name(int position) const { return pg::column_name(table_, attribute(position)); }
    std::string quoted(int position) const;

    // InvalidOid if there is no such column.
    Oid type(std::int64_t position) const;

    // The table's number for a column, and the reverse.
    AttrNumber attribute(int position) const { return static_cast<AttrNumber>(position); }
    int position(AttrNumber attribute) const { return attribute; }

private:
    Oid table_;
};

} // namespace strata
