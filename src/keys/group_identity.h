// Tells groups apart as GROUP BY does, so that 1.0 and 1.00 are one group.
#pragma once

#include <unordered_map>

#include "pg/images.h"
#include "pg/rows.h"

namespace strata {

// Whether two values of the expression are the same if they are equal. This also knows that
// numeric(10, 2) and character(2) spell each value in one way.
bool has_one_spelling(Node* expression);

// Whether a GroupIdentity can be made of it.
bool can_identify(Node* expression);

class GroupIdentity {
public:
    // The grouped expressions, and the index at which a row has each.
    GroupIdentity(const std::vector<Node*>& groups, const std::vector<int>& indexes);

    struct Name {
        // The images of the group's values, each in the first spelling that this object has met.
        std::string bytes{};
        std::uint32_t hash = 0; // the same in any backend
    };

    // Guarded bodies. The result lasts until the next call.
    const Name& of(TupleTableSlot* row);
    const Name& of(std::string_view bytes); // that another object gave
    const std::string& spelling_of(TupleTableSlot* row);

    // Whether two of the rows spell one group in different ways.
    bool disagree(pg::Spool rows);

private:
    struct Column {
        int index;
        pg::Storage storage;
        Oid collation;

        // Only for a column with several spellings.
        FmgrInfo* hash;
        FmgrInfo* equal;
        std::unordered_multimap<std::uint32_t, std::string> met{};
    };

    void append(Column& column, Datum value, bool is_null);

    std::vector<Column> columns_;
    Name name_;
    std::string spelling_;
};

} // namespace strata
