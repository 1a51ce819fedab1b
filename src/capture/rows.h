// Captured rows as bytes: a header that names a table and some of its columns, and then for each
// version of a row whether it came or went, and its values of those columns.
#pragma once

#include "pg/rows.h"

namespace strata::capture {

// Which columns of which table are captured, and the input that the table is or is a part of.
struct Shape {
    Oid input;
    Oid table;
    std::vector<AttrNumber> columns;

    bool operator==(const Shape&) const = default;
};

std::string header_for(const Shape& shape, TupleDesc columns);
std::string_view header_of(std::string_view bytes);

// One of the two versions may be null. A value that is too large to be worth keeping is omitted,
// which matters only to a reader that wants its column.
void append_change(std::string& bytes, const Shape& shape, TupleTableSlot* old_row,
                   TupleTableSlot* new_row);

// The shape of the rows that a RowReader gives: these columns of the input, and then an integer
// that is 1 for a row that came and -1 for one that went.
TupleDesc captured_row_columns(Oid input, const std::vector<AttrNumber>& columns);

// Turns captures into rows of that shape.
//
// After the sign comes a likeness, for whoever wants to cancel rows: bytes that are equal for two
// rows of one table that are the same in the compared columns. It is NULL if there are none to
// compare, or the capture lacks one of their values.
class RowReader {
public:
    RowReader(Oid input, std::vector<AttrNumber> columns,
              std::optional<std::vector<AttrNumber>> compared = std::nullopt)
        : input_(input), columns_(std::move(columns)), compared_(std::move(compared)) {}

    // A guarded body that is given each row's values and nulls, which last for that row.
    using Sink = pg::FunctionRef<void(const Datum*, const bool*)>;

    // Returns false, having given nothing, if the capture lacks a value or its table is gone.
    bool read(std::string_view bytes, Sink sink);

private:
    // Where a capture has each of some columns. Nothing if one is lacking.
    using Positions = std::optional<std::vector<std::size_t>>;
    Positions match(std::string_view header, const std::vector<AttrNumber>& columns) const;

    Oid input_;
    std::vector<AttrNumber> columns_;
    std::optional<std::vector<AttrNumber>> compared_;
    std::map<std::string, std::pair<Positions, Positions>, std::less<>> by_header_; // of both
};

} // namespace strata::capture
