// Reading a cursor model's query by its cursor. Values are passed as text that loses no digit.
#pragma once

#include "core/floor.h"
#include "model/model.h"
#include "pg/sql.h"

namespace strata {

using core::CursorValue;

struct SourceColumn {
    Oid table;
    AttrNumber number;

    bool operator==(const SourceColumn&) const = default;
};

bool is_cursor_type(Oid type);

// Refuses an overlap that is not a distance between values of the type.
void check_overlap(const std::string& overlap, Oid cursor_type);

// To be used as the model's owner.
class CursorReader final : public core::CursorType {
public:
    explicit CursorReader(const Model& model);

    bool is_below(const CursorValue& a, const CursorValue& b) const override;
    CursorValue no_later_than(const CursorValue& value, Instant time) const override;

    // Where a read must begin so as to take everything from the floor, less the overlap.
    CursorValue start_for(const CursorValue& floor) const;

    // The highest value above the floor that the floor could be raised to once the transactions now
    // open have ended. It is neither in the future nor above an upstream cursor model's floor.
    CursorValue highest(const CursorValue& floor) const;

    // The columns of inputs from which the query computes the cursor.
    std::vector<SourceColumn> source_columns() const { return origin().columns; }

    // The one column of an input whose values the cursor has unchanged, if there is such.
    std::optional<SourceColumn> copied_column() const;

    // Whether any of these rows of the model has a cursor at or above the value.
    bool reaches(pg::Spool rows, const CursorValue& value) const;

    // Whether the query has rows, and all their cursors are below the value.
    bool ends_below(const CursorValue& value) const;

    // An upstream model that gives the cursor from a column other than its own cursor. Such a model
    // can get new rows with any value in that column, so without an overlap the floor cannot rise.
    std::optional<Oid> unordered_upstream() const;

    // The value that lies so many rows above `from`, if there are that many.
    CursorValue ahead(const CursorValue& from, std::int64_t rows) const;

    // The query's rows from one value through another, and any whose cursor is NULL.
    pg::Statement select(const CursorValue& from, const CursorValue& through) const;

    // Runs select(), and refuses a row whose cursor is NULL.
    void read(const CursorValue& from, const CursorValue& through, SnapshotMode snapshot,
              pg::RowSink sink) const;

    // The model's stored rows from one value through another, each followed by its ctid.
    void read_stored(const CursorValue& from, const CursorValue& through, pg::RowSink sink) const;

private:
    struct Origin {
        std::vector<SourceColumn> columns;
        bool is_computed = false;
    };

    Origin origin() const;
    bool is_below(Datum a, Datum b) const;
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
