#include "capture/rows.h"

#include <memory>

#include "pg/columns.h"
#include "pg/images.h"
#include "pg/inherits.h"

namespace strata::capture {
namespace {

constexpr std::size_t kLargestValue = 2'000;

// Room for a header and one change, which is all that most transactions capture.
constexpr std::size_t kUsualCapture = 200;

// The header is the table, the number of columns, and each column's number and type.
using Word = std::uint32_t;

void append_word(std::string& bytes, Word word) {
    bytes.append(reinterpret_cast<const char*>(&word), sizeof(word));
}

Word word_at(std::string_view bytes, std::size_t n) {
    Word word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), sizeof(word), n * sizeof(word));
    return word;
}

// Guarded.
void append_version(std::string& bytes, const Shape& shape, TupleTableSlot* row, char sign) {
    bytes.push_back(sign);
    for (const AttrNumber column : shape.columns) {
        const pg::Storage storage = pg::Storage::of(row->tts_tupleDescriptor, column - 1);
        bool is_null = false;
        const Datum value = slot_getattr(row, column, &is_null);
        if (!is_null && !storage.by_value && pg::size_of_value(value, storage) > kLargestValue) {
            pg::append_omitted_image(bytes);
        } else {
            pg::append_image(bytes, value, is_null, storage);
        }
    }
}

// Steps through the row versions of a capture.
class Versions {
public:
    explicit Versions(std::string_view bytes)
        : next_(bytes.data() + header_of(bytes).size()), end_(bytes.data() + bytes.size()),
          images_(word_at(bytes, 1)) {}

    bool advance() {
        if (next_ == end_) {
            return false;
        }
        sign_ = *next_++ == '+' ? 1 : -1;
        for (std::string_view& image : images_) {
            image = pg::skip_image(next_);
        }
        return true;
    }

    int sign() const { return sign_; }
    std::string_view image(std::size_t position) const { return images_[position]; }
    bool has(const std::vector<std::size_t>& positions) const {
        return std::ranges::none_of(positions, [&](std::size_t n) { return images_[n].empty(); });
    }

private:
    const char* next_;
    const char* end_;
    int sign_ = 0;
    std::vector<std::string_view> images_;
};

bool is_part_of(Oid table, Oid input) {
    return table == input || std::ranges::any_of(pg::parents_of(table), [&](Oid parent) {
               return is_part_of(parent, input);
           });
}

} // namespace

std::string header_for(const Shape& shape, TupleDesc columns) {
    std::string header;
    header.reserve(kUsualCapture);
    append_word(header, shape.table);
    append_word(header, shape.columns.size());
    for (const AttrNumber column : shape.columns) {
        append_word(header, column);
        append_word(header, TupleDescAttr(columns, column - 1)->atttypid);
    }
    return header;
}

std::string_view header_of(std::string_view bytes) {
    return bytes.substr(0, (2 + 2 * word_at(bytes, 1)) * sizeof(Word));
}

void append_change(std::string& bytes, const Shape& shape, TupleTableSlot* old_row,
                   TupleTableSlot* new_row) {
    const std::size_t start = bytes.size();
    try {
        pg::call([&] {
            if (old_row != nullptr) {
                append_version(bytes, shape, old_row, '-');
            }
            if (new_row != nullptr) {
                append_version(bytes, shape, new_row, '+');
            }
        });
    } catch (...) {
        bytes.resize(start);
        throw;
    }
}

TupleDesc captured_row_columns(Oid input, const std::vector<AttrNumber>& columns) {
    TupleDesc all = pg::columns_of(input);
    TupleDesc chosen = pg::call([&] {
        TupleDesc result = CreateTemplateTupleDesc(static_cast<int>(columns.size()));
        for (std::size_t n = 0; n < columns.size(); ++n) {
            TupleDescCopyEntry(result, static_cast<AttrNumber>(n + 1), all, columns[n]);
        }
        return result;
    });
    return pg::extend_columns(chosen, {{"strata sign", INT4OID}});
}

// A partition may number its columns otherwise than the input, so they are matched by name.
RowReader::Positions RowReader::match(std::string_view header,
                                      const std::vector<AttrNumber>& columns) const {
    const Oid table = word_at(header, 0);
    const std::size_t count = word_at(header, 1);
    if (!is_part_of(table, input_)) {
        return std::nullopt;
    }
    std::vector<std::size_t> positions;
    for (const AttrNumber wanted : columns) {
        const std::string name = pg::column_name(input_, wanted);
        const Word number = pg::call([&] { return get_attnum(table, name.c_str()); });
        std::size_t n = 0;
        while (n < count && word_at(header, 2 + 2 * n) != number) {
            ++n;
        }
        if (n == count || word_at(header, 3 + 2 * n) != pg::column_type(input_, wanted)) {
            return std::nullopt;
        }
        positions.push_back(n);
    }
    return positions;
}

bool RowReader::read(std::string_view bytes, Sink sink) {
    const std::string_view header = header_of(bytes);
    auto known = by_header_.find(header);
    if (known == by_header_.end()) {
        known = by_header_
                    .try_emplace(std::string(header), match(header, columns_),
                                 compared_ ? match(header, *compared_) : std::nullopt)
                    .first;
    }
    const Positions& wanted = known->second.first;
    const Positions& compared = known->second.second;
    Versions versions(bytes);
    bool has_all = wanted.has_value();
    while (has_all && versions.advance()) {
        has_all = versions.has(*wanted);
    }
    if (!has_all) {
        return false;
    }

    const std::size_t sign = columns_.size();
    std::vector<Datum> values(sign + 2);
    const auto nulls = std::make_unique<bool[]>(values.size());
    std::string likeness;
    versions = Versions(bytes);
    pg::call([&] {
        MemoryContext per_row =
            AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
        MemoryContext outer = MemoryContextSwitchTo(per_row);
        while (versions.advance()) {
            CHECK_FOR_INTERRUPTS();
            for (std::size_t n = 0; n < sign; ++n) {
                const char* image = versions.image((*wanted)[n]).data();
                values[n] = pg::read_image(image, nulls[n]);
            }
            values[sign] = Int32GetDatum(versions.sign());
            nulls[sign + 1] = !compared || !versions.has(*compared);
            if (!nulls[sign + 1]) {
                likeness.assign(header.substr(0, sizeof(Word)));
                for (const std::size_t position : *compared) {
                    likeness.append(versions.image(position));
                }
                values[sign + 1] = PointerGetDatum(
                    cstring_to_text_with_len(likeness.data(), static_cast<int>(likeness.size())));
            }
            sink(values.data(), nulls.get());
            MemoryContextReset(per_row);
        }
        MemoryContextSwitchTo(outer);
        MemoryContextDelete(per_row);
    });
    return true;
}

} // namespace strata::capture
