#include "pg/images.h"

extern "C" {
#include <access/detoast.h>
#include <utils/datum.h>
}

namespace strata::pg {
namespace {

// An image begins with a byte. Up to 8, that is the length of a value that is passed by value.
// Otherwise it is one of these.
enum Tag : char { kByReference = 9, kNull, kOmitted };

// Follows kByReference.
using Length = std::uint32_t;

template <typename T>
T take(const char*& position) {
    T value;
    memcpy(&value, std::exchange(position, position + sizeof(T)), sizeof(T));
    return value;
}

} // namespace

std::size_t size_of_value(Datum value, Storage storage) {
    return storage.length == -1 ? toast_raw_datum_size(value)
                                : datumGetSize(value, storage.by_value, storage.length);
}

Datum as_stored(Datum value, Storage storage) {
    if (!storage.by_value) {
        return value;
    }
    Datum room = 0;
    store_att_byval(&room, value, storage.length);
    return fetch_att(&room, true, storage.length);
}

void append_image(std::string& bytes, Datum value, bool is_null, Storage storage) {
    if (is_null) {
        bytes.push_back(kNull);
    } else if (storage.by_value) {
        Datum room[2] = {};
        char* image = reinterpret_cast<char*>(&room[1]) - 1;
        *image = static_cast<char>(storage.length);
        store_att_byval(&room[1], value, storage.length);
        bytes.append(image, 1 + storage.length);
    } else {
        const Datum whole = storage.length == -1 ? PointerGetDatum(PG_DETOAST_DATUM(value)) : value;
        const auto length = static_cast<Length>(datumGetSize(whole, false, storage.length));
        bytes.push_back(kByReference);
        bytes.append(reinterpret_cast<const char*>(&length), sizeof(length));
        bytes.append(DatumGetPointer(whole), length);
        if (whole != value) {
            pfree(DatumGetPointer(whole));
        }
    }
}

void append_omitted_image(std::string& bytes) {
    bytes.push_back(kOmitted);
}

std::string_view skip_image(const char*& position) {
    const char* start = position++;
    const Length length = *start == kByReference  ? take<Length>(position)
                          : *start < kByReference ? *start
                                                  : 0;
    position += length;
    return *start == kOmitted ? std::string_view() : std::string_view(start, position);
}

Datum read_image(const char*& position, bool& is_null) {
    const char tag = *position++;
    is_null = tag == kNull;
    if (is_null) {
        return 0;
    }
    const Length length = tag == kByReference ? take<Length>(position) : tag;
    Datum room = 0;
    void* value = tag == kByReference ? palloc(length) : &room;
    memcpy(value, std::exchange(position, position + length), length);
    return fetch_att(value, tag != kByReference, static_cast<int>(length));
}

} // namespace strata::pg
