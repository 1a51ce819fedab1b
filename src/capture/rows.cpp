#include "capture/rows.h"

#include <memory>

#include "pg/columns.h"
#include "pg/images.h"
#include "pg/inherits.h"

namespace strata::capture {
namespace {

constexpr std::size_t kLargestValue = 2'000;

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
bool append_version(std::string& bytes, const Shape& shape, TupleTableSlot* row, char sign) {
    bytes.push_back(sign);
    for (const AttrNumber column : shape.columns) {
        const pg::Storage storage = pg::Storage::of(row->tts_tupleDescriptor, column - 1);
        bool is_null = false;
        const Datum value = slot_getattr(row, column, &is_null);
        if (!is_null && !storage.by_value && pg::size_of_value(value, storage) > kLargestValue) {
            return false;
        }
        pg::append_image(bytes, value, is_null, storage);
    }
    return true;
}

bool is_part_of(Oid table, Oid input) {
    return table == input || std::ranges::any_of(pg::parents_of(table), [&](Oid parent) {
               return is_part_of(parent, input);
           });
}

} // namespace

std::string header_for(const Shape& shape, TupleDesc columns) {
    std::string header;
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

bool append_change(std::string& bytes, const Shape& shape, TupleTableSlot* old_row,
                   TupleTableSlot* new_row) {
    const std::size_t start = bytes.size();
    bool fits = false;
    try {
        fits = pg::call([&] {
            return (old_row == nullptr || append_version(bytes, shape, old_row, '-')) &&
                   (new_row == nullptr || append_version(bytes, shape, new_row, '+'));
        });
    } catch (...) {
        bytes.resize(start);
        throw;
    }
    bytes.resize(fits ? bytes.size() : start);
    return fits;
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
RowReader::Positions RowReader::match(std::string_view header) const {
    const Oid table = word_at(header, 0);
    std::vector<int> positions(word_at(header, 1), -1);
    if (!is_part_of(table, input_)) {
        return std::nullopt;
    }
    for (std::size_t wanted = 0; wanted < columns_.size(); ++wanted) {
        const std::string name = pg::column_name(input_, columns_[wanted]);
        const Word number = pg::call([&] { return get_attnum(table, name.c_str()); });
        std::size_t n = 0;
        while (n < positions.size() && word_at(header, 2 + 2 * n) != number) {
            ++n;
        }
        if (n == positions.size() ||
            word_at(header, 3 + 2 * n) != pg::column_type(input_, columns_[wanted])) {
            return std::nullopt;
        }
        positions[n] = static_cast<int>(wanted);
    }
    return positions;
}

bool RowReader::read(std::string_view bytes, Sink sink) {
    const std::string_view header = header_of(bytes);
    auto known = by_header_.find(header);
    if (known == by_header_.end()) {
        known = by_header_.emplace(header, match(header)).first;
    }
    if (!known->second) {
        return false;
    }
    std::vector<Datum> values(columns_.size() + 1);
    const auto nulls = std::make_unique<bool[]>(values.size());
    pg::with_scratch([&] {
        pg::call([&] {
            for (const char* next = bytes.data() + header.size();
                 next < bytes.data() + bytes.size();) {
                CHECK_FOR_INTERRUPTS();
                values.back() = Int32GetDatum(*next++ == '+' ? 1 : -1);
                for (const int position : *known->second) {
                    bool is_null = false;
                    const Datum value = pg::read_image(next, is_null);
                    if (position >= 0) {
                        values[position] = value;
                        nulls[position] = is_null;
                    }
                }
                sink(values.data(), nulls.get());
            }
        });
    });
    return true;
}

} // namespace strata::capture
