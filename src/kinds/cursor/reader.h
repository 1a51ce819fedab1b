// Reading a cursor model's query by its cursor. Values of the cursor travel as text, in full.
#pragma once

#include "model/model.h"
#include "pg/sql.h"

namespace strata {

using CursorValue = std::optional<std::string>;

struct SourceColumn {
    Oid table;
    AttrNumber number;

    bool operator==(const SourceColumn&) const = default;
};

bool is_cursor_type(Oid type);

// Refuses an overlap that is not a distance between values of the type.
void check_overlap(const std::string& overlap, Oid cursor_type);

// To be used as the model's owner.
class CursorReader {
public:
    explicit CursorReader(const Model& model);

    // A missing value is lower than any.
    bool is_below(const CursorValue& a, const CursorValue& b) const;

    // Where a read must begin so as to take everything from the floor, less the overlap.
    CursorValue start_for(const CursorValue& floor) const;

    // The highest value above the floor that the floor could be raised to once the transactions now
    // open have ended. It is neither in the future nor above an upstream cursor model's floor.
    CursorValue highest(const CursorValue& floor) const;

    // The value, lowered if need be to what a clock could have given from that time on.
    CursorValue no_later_than(const CursorValue& value, Instant time) const;

    // The columns of inputs from which the query computes the cursor.
    std::vector<SourceColumn> source_columns() const;

    // A model that the cursor comes from and that may yet get rows with any value of it, because it
    // is not that model's cursor too. The floor cannot rise then, unless there is an overlap.
    std::optional<Oid> unordered_upstream() const;

    // The value that lies so many rows above `from`, if there are that many.
    CursorValue ahead(const CursorValue& from, std::int64_t rows) const;

    // The query's rows from one value through another, and any that have none.
    pg::Statement select(const CursorValue& from, const CursorValue& through) const;

    // The same rows. Refuses one without a cursor.
    void read(const CursorValue& from, const CursorValue& through, SnapshotMode snapshot,
              pg::RowSink sink) const;

    // The model's own rows there, with their addresses.
    void read_stored(const CursorValue& from, const CursorValue& through, pg::RowSink sink) const;

private:
    CursorValue ceiling() const;
    std::string compare(const std::string& column, const char* op, const CursorValue& value,
                        pg::Statement& statement) const;

    const Model& model_;
    int position_;
    Oid type_;
    std::string source_;
    std::string column_;
};

} // namespace strata
