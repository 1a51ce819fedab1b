#include "keys/key_values.h"

#include <memory>

#include "pg/diff.h"
#include "pg/images.h"

namespace strata {
namespace {

// A build may have a set for each of many intervals, so each goes to disk early.
constexpr int kKilobytesOfKeys = 256;

// Room for one key.
struct KeyRoom {
    explicit KeyRoom(std::size_t columns)
        : values(columns), nulls(std::make_unique<bool[]>(columns)) {}

    std::vector<Datum> values;
    std::unique_ptr<bool[]> nulls;
};

} // namespace

KeyValues::KeyValues(const KeyValues& other)
    : columns_(other.columns_), home_(other.home_), few_(other.few_) {
    if (other.many_) {
        add(other);
    }
}

void KeyValues::add(const Datum* values, const bool* nulls) {
    image_.clear();
    for (int n = 0; n < columns_->natts; ++n) {
        pg::append_image(image_, values[n], nulls[n], pg::Storage::of(columns_, n));
    }
    if (few_.size() < kFew) {
        few_.insert(image_);
    } else if (!few_.contains(image_)) {
        many_ = many_ ? *many_ : as_spool();
        many_->put(values, nulls);
        has_repeats_ = true;
    }
}

void KeyValues::add(const KeyValues& other) {
    other.for_each([&](const Datum* values, const bool* nulls) { add(values, nulls); });
}

void KeyValues::for_each(pg::FunctionRef<void(const Datum*, const bool*)> sink) const {
    if (many_) {
        as_spool()([&](TupleTableSlot* key) {
            sink(key->tts_values, key->tts_isnull);
            return true;
        });
        return;
    }
    KeyRoom key(columns_->natts);
    pg::call([&] {
        for (const std::string& image : few_) {
            const char* next = image.data();
            for (int n = 0; n < columns_->natts; ++n) {
                key.values[n] = pg::read_image(next, key.nulls[n]);
            }
            sink(key.values.data(), key.nulls.get());
        }
    });
}

pg::Spool KeyValues::as_spool() const {
    if (many_ && !has_repeats_) {
        return *many_;
    }
    const pg::Spool keys(columns_, std::min(work_mem, kKilobytesOfKeys), home_);
    if (many_) {
        keys.fill([&](pg::RowSink sink) { pg::distinct(*many_, sink); });
        std::exchange(*many_, keys).release();
        has_repeats_ = false;
    } else {
        for_each([&](const Datum* values, const bool* nulls) { keys.put(values, nulls); });
    }
    return keys;
}

KeyValues KeyValues::only(const std::vector<std::size_t>& columns) const {
    KeyValues projected(pg::call([&] {
        TupleDesc chosen = CreateTemplateTupleDesc(static_cast<int>(columns.size()));
        for (std::size_t n = 0; n < columns.size(); ++n) {
            TupleDescCopyEntry(chosen, static_cast<AttrNumber>(n + 1), columns_,
                               static_cast<AttrNumber>(columns[n] + 1));
        }
        return chosen;
    }));
    KeyRoom key(columns.size());
    for_each([&](const Datum* values, const bool* nulls) {
        for (std::size_t n = 0; n < columns.size(); ++n) {
            key.values[n] = values[columns[n]];
            key.nulls[n] = nulls[columns[n]];
        }
        projected.add(key.values.data(), key.nulls.get());
    });
    return projected;
}

std::vector<KeyValues> KeyValues::by_nulls() const {
    std::map<std::vector<bool>, KeyValues> sets;
    std::vector<bool> pattern;
    for_each([&](const Datum* values, const bool* nulls) {
        pattern.assign(nulls, nulls + columns_->natts);
        sets.try_emplace(pattern, columns_).first->second.add(values, nulls);
    });
    std::vector<KeyValues> all;
    for (auto& [nulls, keys] : sets) {
        all.push_back(std::move(keys));
    }
    return all;
}

bool KeyValues::is_small_product() const {
    if (many_ || columns_->natts == 1 || few_.size() == 1) {
        return !many_;
    }
    std::int64_t combinations = 1;
    for (std::size_t n = 0; combinations <= size() && std::cmp_less(n, columns_->natts); ++n) {
        combinations *= only({n}).size();
    }
    return combinations == size();
}

} // namespace strata
