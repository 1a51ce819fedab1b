// What a written row tells a cursor model that tracks its table: how far down the next refresh must
// read. core/floor.h says how a mark holds that value.
#pragma once

#include "model/model.h"

namespace strata::tracking {

class CursorMarks {
public:
    // For the rows of `table`, which is the input or lies below it.
    CursorMarks(const catalog::Definition& reader, const catalog::Input& input, Oid table);

    // For a row that is inserted, or the new version of one that is updated.
    Range of(TupleTableSlot* row) const;

private:
    bool gives_cursor_ = true;
    AttrNumber column_ = 0; // 0 if the query computes the cursor, so that it may have any value
    Oid type_ = InvalidOid;
    std::optional<pg::TimeEncoding> time_type_{};
};

} // namespace strata::tracking
