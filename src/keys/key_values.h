// The keys that are to be recomputed, as a set of values for each of the key's columns.
//
// They stand for every combination of those values. That may be more keys than changed, but one
// scan finds them all, by an index or by hashing, and NULL is a value like any other.
#pragma once

#include <unordered_set>

#include "pg/sql.h"

namespace strata {

class KeyValues {
public:
    explicit KeyValues(std::size_t columns) : columns_(columns) {}

    // A guarded body. Takes the row's leading columns.
    void add(TupleTableSlot* row);
    void add(const KeyValues& other);

    // The same for the given columns of a row.
    void add(TupleTableSlot* row, const std::vector<AttrNumber>& positions);

    // Takes the image of a value, as pg/images.h makes it.
    bool contains(std::size_t column, const std::string& image, bool is_null) const {
        return is_null ? columns_[column].has_null : columns_[column].images.contains(image);
    }

    // The number of values of the column that has the most.
    std::int64_t size() const;

    bool has_same_values(const KeyValues& other, std::size_t column) const {
        return columns_[column] == other.columns_[column];
    }

    // The parameters of the conditions below. The outputs give the types of the key's columns.
    std::vector<pg::Arg> as_args(const std::vector<Node*>& outputs) const;

private:
    void add(std::size_t column, TupleTableSlot* row, int index);

    struct Column {
        std::unordered_set<std::string> images{};
        bool has_null = false;

        bool operator==(const Column&) const = default;
    };

    std::vector<Column> columns_;
    std::string image_; // room for add(), which may own nothing
};

// What a row must meet whose value of a key's column is given by the expression.
enum class NullKey {
    is_null_value,  // the key is NULL just if the value is
    may_be_any_row, // any row may also bear on the NULL key, by way of an outer join
};

// A guarded body. `output` is that column of the query, whose type and collation decide equality.
Node* key_condition(Node* value, Node* output, std::size_t column,
                    NullKey null_key = NullKey::is_null_value);

} // namespace strata
