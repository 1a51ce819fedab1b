#include "pg/diff.h"

#include <bit>

extern "C" {
#include <common/hashfn.h>
}

namespace strata::pg {
namespace {

// What RowCounter needs for a row besides its image.
constexpr std::int64_t kBytesPerRow = 40;

// Each pile is a spool with buffers of its own. Splitting twice gets 30 GB into default memory.
constexpr std::int64_t kMostPiles = 64;
constexpr int kMostSplits = 4;

// Turns a row into bytes that are equal just when the rows are.
class Imager {
public:
    explicit Imager(TupleDesc columns) : shape_(columns) {
        for (int i = 0; i < columns->natts; ++i) {
            const auto* column = TupleDescAttr(columns, i);
            columns_.push_back({column->attlen, column->attbyval,
                                call([&] { return text_form_of(column->atttypid); })});
        }
    }

    // A guarded body. The result lasts until the next call.
    std::string_view operator()(TupleTableSlot* row) {
        require_shape(row, shape_);
        size_ = 0;
        for (std::size_t i = 0; i < columns_.size(); ++i) {
            const Column& column = columns_[i];
            const Datum value = row->tts_values[i];
            append(&row->tts_isnull[i], 1);
            if (row->tts_isnull[i]) {
                continue;
            }
            if (column.by_value) {
                Datum narrow = 0;
                store_att_byval(&narrow, value, column.length);
                append(&narrow, sizeof(narrow));
                size_ -= sizeof(narrow) - column.length;
            } else if (column.text_form != InvalidOid) {
                const char* text = OidOutputFunctionCall(column.text_form, value);
                append(text, strlen(text) + 1);
            } else if (column.length > 0) {
                append(DatumGetPointer(value), column.length);
            } else {
                const varlena* whole = PG_DETOAST_DATUM_PACKED(value);
                const auto length = static_cast<std::uint32_t>(VARSIZE_ANY_EXHDR(whole));
                append(&length, sizeof(length));
                append(VARDATA_ANY(whole), length);
            }
        }
        return {buffer_.data(), size_};
    }

private:
    struct Column {
        int length;
        bool by_value;
        Oid text_form;
    };

    // A composite value has a header that says where it came from, so it is compared as text.
    static Oid text_form_of(Oid type) {
        const Oid element = get_base_element_type(type);
        Oid output = InvalidOid;
        bool is_varlena = false;
        if (type_is_rowtype(element != InvalidOid ? element : type)) {
            getTypeOutputInfo(type, &output, &is_varlena);
        }
        return output;
    }

    void append(const void* bytes, std::size_t count) {
        if (size_ + count > buffer_.size()) {
            buffer_.resize(2 * (size_ + count));
        }
        memcpy(buffer_.data() + size_, bytes, count);
        size_ += count;
    }

    TupleDesc shape_;
    std::vector<Column> columns_;
    std::vector<char> buffer_;
    std::size_t size_ = 0;
};

std::uint64_t hash_of(std::string_view image, int seed) {
    return hash_bytes_extended(reinterpret_cast<const unsigned char*>(image.data()),
                               static_cast<int>(image.size()), seed);
}

// How many times each distinct row occurs: a hash table with open addressing.
//
// Its cost is cache misses. So a place holds the hash, which spares a miss for each row that is
// passed over; and a look-up first tries the row that followed the last one found, since a query
// tends to give its rows in the order in which it gave the stored ones.
class RowCounter {
public:
    void reserve(std::int64_t rows, std::int64_t bytes) {
        places_.resize(std::bit_ceil(static_cast<std::size_t>(rows + rows / 2 + 1)));
        entries_.reserve(rows + 1);
        added_.reserve(rows);
        images_.reserve(bytes);
    }

    // Returns whether it is the first occurrence.
    bool add(std::string_view image) {
        const auto hash = static_cast<std::uint32_t>(hash_of(image, 0));
        Place& place = place_of(image, hash);
        if (place.entry == 0) {
            place = {hash, static_cast<std::uint32_t>(entries_.size())};
            images_.append(image);
            entries_.push_back({images_.size(), 0});
        }
        added_.push_back(place.entry);
        return ++entries_[place.entry].count == 1;
    }

    // Takes away one occurrence of a row, or of the nth row that was added, if any is left.
    bool take(std::string_view image) {
        if (recent_ + 1 < entries_.size() && image == image_of(recent_ + 1)) {
            return take_at(++recent_);
        }
        const std::uint32_t entry =
            place_of(image, static_cast<std::uint32_t>(hash_of(image, 0))).entry;
        recent_ = entry == 0 ? recent_ : entry;
        return take_at(entry);
    }
    bool take_nth(std::size_t n) { return take_at(added_[n]); }

private:
    struct Place {
        std::uint32_t hash;
        std::uint32_t entry; // 0 if vacant
    };

    struct Entry {
        std::size_t end; // of its image, which begins where the one before ends
        std::int64_t count;
    };

    std::string_view image_of(std::uint32_t entry) const {
        const std::size_t begin = entries_[entry - 1].end;
        return {images_.data() + begin, entries_[entry].end - begin};
    }

    Place& place_of(std::string_view image, std::uint32_t hash) {
        for (std::size_t i = hash;; ++i) {
            Place& place = places_[i & (places_.size() - 1)];
            if (place.entry == 0 || (place.hash == hash && image == image_of(place.entry))) {
                return place;
            }
        }
    }

    bool take_at(std::uint32_t entry) {
        if (entries_[entry].count == 0) {
            return false;
        }
        entries_[entry].count -= 1;
        return true;
    }

    std::vector<Place> places_;
    std::vector<Entry> entries_{{0, 0}}; // the first stands for every row that is absent
    std::vector<std::uint32_t> added_;
    std::string images_;
    std::uint32_t recent_ = 0;
};

// How many times the memory that a hash table may take it would need to count the rows.
double overflow(Spool rows) {
    return static_cast<double>(rows.bytes() + rows.rows() * kBytesPerRow) /
           static_cast<double>(get_hash_memory_limit());
}

// Into how many piles the rows must be split to be counted, having been split so many times.
std::int64_t piles_for(Spool rows, int splits) {
    return diffs_in_memory(rows) || splits == kMostSplits
               ? 1
               : std::min(static_cast<std::int64_t>(1.25 * overflow(rows)) + 1, kMostPiles);
}

// Equal rows hash to the same pile.
std::vector<Spool> split_into_piles(RowSource rows, TupleDesc columns, Imager& image,
                                    std::int64_t count, int seed) {
    std::vector<Spool> piles;
    piles.reserve(count);
    for (std::int64_t i = 0; i < count; ++i) {
        piles.emplace_back(columns, 0);
    }
    rows([&](TupleTableSlot* row) {
        piles[hash_of(image(row), seed) % count].put(row);
        return true;
    });
    return piles;
}

void give_distinct(Spool rows, Imager& image, RowSink sink, int splits) {
    if (const std::int64_t count = piles_for(rows, splits); count > 1) {
        with_scratch([&] {
            for (const Spool pile :
                 split_into_piles(rows, rows.columns(), image, count, splits + 1)) {
                give_distinct(pile, image, sink, splits + 1);
                pile.release();
            }
        });
        return;
    }
    RowCounter counter;
    counter.reserve(rows.rows(), rows.bytes());
    rows([&](TupleTableSlot* row) { return !counter.add(image(row)) || sink(row); });
}

class Differ {
public:
    Differ(TupleDesc columns, TupleDesc stored_columns, RowSink gone, RowSink come)
        : image_(columns), stored_columns_(stored_columns), gone_(gone), come_(come) {}

    bool run(Spool fresh, RowSource stored, int splits) {
        const std::int64_t piles = piles_for(fresh, splits);
        return piles == 1 ? in_memory(fresh, stored) : in_piles(fresh, stored, piles, splits + 1);
    }

private:
    bool in_memory(Spool fresh, RowSource stored) {
        // Counted only once there is a stored row to look up, which for a new interval is never.
        RowCounter counter;
        bool counted = false;
        std::int64_t matched = 0;
        bool more = true;
        stored([&](TupleTableSlot* row) {
            if (!std::exchange(counted, true)) {
                counter.reserve(fresh.rows(), fresh.bytes());
                fresh([&](TupleTableSlot* fresh_row) {
                    counter.add(image_(fresh_row));
                    return true;
                });
            }
            if (counter.take(image_(row))) {
                ++matched;
                return true;
            }
            return more = gone_(row);
        });
        if (more && matched < fresh.rows()) {
            std::size_t n = 0;
            fresh([&](TupleTableSlot* row) {
                return (counted && !counter.take_nth(n++)) || come_(row);
            });
        }
        return more;
    }

    bool in_piles(Spool fresh, RowSource stored, std::int64_t count, int splits) {
        bool more = true;
        with_scratch([&] {
            const std::vector<Spool> stored_piles =
                split_into_piles(stored, stored_columns_, image_, count, splits);
            if (std::all_of(stored_piles.begin(), stored_piles.end(),
                            [](Spool pile) { return pile.rows() == 0; })) {
                fresh(come_);
                return;
            }
            const std::vector<Spool> fresh_piles =
                split_into_piles(fresh, fresh.columns(), image_, count, splits);
            for (std::int64_t i = 0; more && i < count; ++i) {
                more = run(fresh_piles[i], stored_piles[i], splits);
                fresh_piles[i].release();
                stored_piles[i].release();
            }
        });
        return more;
    }

    Imager image_;
    TupleDesc stored_columns_;
    RowSink gone_;
    RowSink come_;
};

} // namespace

bool diff(Spool fresh, RowSource stored, TupleDesc stored_columns, RowSink gone, RowSink come) {
    return Differ(fresh.columns(), stored_columns, gone, come).run(fresh, stored, 0);
}

void distinct(Spool rows, RowSink sink) {
    Imager image(rows.columns());
    give_distinct(rows, image, sink, 0);
}

bool diffs_in_memory(Spool fresh) {
    return overflow(fresh) <= 1;
}

} // namespace strata::pg
