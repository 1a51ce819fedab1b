// A set of keys, each a tuple of values in which NULL is a value like any other.
//
// Keys are told apart by their bytes, so 1.0 and 1.00 may both be there. The first few are held in
// memory, and a larger set in a spool.
#pragma once

#include <set>

#include "pg/rows.h"

namespace strata {

class KeyValues {
public:
    // A set of so many keys or fewer is held in memory.
    static constexpr std::size_t kFew = 256;

    // The set lasts as long as the pg::with_scratch() that it is made in, and so do its copies.
    explicit KeyValues(TupleDesc columns) : columns_(columns), home_(pg::current_scratch()) {}
    KeyValues(const KeyValues& other);
    KeyValues(KeyValues&&) = default;
    KeyValues& operator=(KeyValues&&) = default;

    TupleDesc columns() const { return columns_; }
    std::int64_t size() const { return many_ ? as_spool().rows() : std::ssize(few_); }

    // A guarded body. Takes the leading values.
    void add(const Datum* values, const bool* nulls);
    void add(const KeyValues& other);

    // The sink is a guarded body.
    void for_each(pg::FunctionRef<void(const Datum*, const bool*)> sink) const;
    pg::Spool as_spool() const;

    // The set of the keys' values in some columns, which are counted from 0.
    KeyValues only(const std::vector<std::size_t>& columns) const;

    // A set for each combination of columns in which some keys are NULL.
    std::vector<KeyValues> by_nulls() const;

    // Whether the keys are few, and are every combination of their columns' values.
    bool is_small_product() const;

    bool is_small_and_same_as(const KeyValues& other) const {
        return !many_ && !other.many_ && few_ == other.few_;
    }

private:
    TupleDesc columns_;
    pg::Scratch* home_;
    std::set<std::string> few_; // images

    // All the keys, once they are more than a few. Repeats are dropped when it is next read.
    mutable std::optional<pg::Spool> many_;
    mutable bool has_repeats_ = false;

    std::string image_; // room for add(), which may own nothing
};

} // namespace strata
