// Values as bytes that outlive their row, their snapshot and their memory context.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

// What it takes to copy a value of a type.
struct Storage {
    int16 length;
    bool by_value;

    static Storage of(TupleDesc columns, int index) {
        return {TupleDescAttr(columns, index)->attlen, TupleDescAttr(columns, index)->attbyval};
    }
};

// These are guarded bodies.

// The size that the value has once it is detoasted, which this does not do.
std::size_t size_of_value(Datum value, Storage storage);

// The value as it would be read from a row. In a datum that is passed by value, the bytes beyond
// the type's length mean nothing, and functions leave different things there.
Datum as_stored(Datum value, Storage storage);

// Appends the value's image. Two images are equal just if their values are the same.
void append_image(std::string& bytes, Datum value, bool is_null, Storage storage);

// Appends an image that stands for a value which was not kept. It cannot be read.
void append_omitted_image(std::string& bytes);

// Moves past the image at `position` and returns it, or an empty one if the value was not kept.
std::string_view skip_image(const char*& position);

// Reads the value at `position` into the current memory context, and moves past it.
Datum read_image(const char*& position, bool& is_null);

} // namespace strata::pg
