#include "pg/images.h"

extern "C" {
#include <access/detoast.h>
#include <utils/datum.h>
}

namespace strata::pg {
namespace {

// An image begins with its length, or with one of these. The first two are datumSerialize()'s.
constexpr int kByValue = -1;
constexpr int kNull = -2;
constexpr int kOmitted = -3;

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
    // What datumSerialize() would write. Writers come here for nearly every value that they
    // capture.
    if (!is_null && storage.by_value) {
        value = as_stored(value, storage);
        char image[sizeof(kByValue) + sizeof(value)];
        memcpy(image, &kByValue, sizeof(kByValue));
        memcpy(image + sizeof(kByValue), &value, sizeof(value));
        bytes.append(image, sizeof(image));
        return;
    }
    const Datum whole =
        is_null || storage.length != -1 ? value : PointerGetDatum(PG_DETOAST_DATUM(value));
    const std::size_t start = bytes.size();
    bytes.resize(start + datumEstimateSpace(whole, is_null, storage.by_value, storage.length));
    char* position = bytes.data() + start;
    datumSerialize(whole, is_null, storage.by_value, storage.length, &position);
    if (whole != value) {
        pfree(DatumGetPointer(whole));
    }
}

void append_omitted_image(std::string& bytes) {
    bytes.append(reinterpret_cast<const char*>(&kOmitted), sizeof(kOmitted));
}

std::string_view skip_image(const char*& position) {
    const char* start = position;
    int header = 0;
    memcpy(&header, start, sizeof(header));
    position += sizeof(header) + (header == kByValue ? sizeof(Datum) : header > kNull ? header : 0);
    return header == kOmitted ? std::string_view() : std::string_view(start, position);
}

Datum read_image(const char*& position, bool& is_null) {
    return datumRestore(const_cast<char**>(&position), &is_null);
}

} // namespace strata::pg
