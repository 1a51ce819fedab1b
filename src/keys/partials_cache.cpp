#include "keys/partials_cache.h"

#include "catalog/blobs.h"
#include "core/upkeep.h"
#include "keys/exactness.h"
#include "pg/images.h"

namespace strata {
namespace {

// A blob is the digest, and then each group's identity and partials, each after its length.
void append_sized(std::string& bytes, std::string_view piece) {
    const auto size = static_cast<std::uint32_t>(piece.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(piece);
}

std::string_view take_sized(std::string_view& bytes) {
    std::uint32_t size = 0;
    bytes.copy(reinterpret_cast<char*>(&size), sizeof(size));
    const std::string_view piece = bytes.substr(sizeof(size), size);
    bytes.remove_prefix(sizeof(size) + size);
    return piece;
}

} // namespace

void identify_group(const Merge& merge, TupleTableSlot* row, std::string& identity) {
    identity.clear();
    for (const int column : merge.group_columns()) {
        pg::append_image(identity, row->tts_values[column], row->tts_isnull[column],
                         pg::Storage::of(row->tts_tupleDescriptor, column));
    }
}

PartialsCache::Interval& PartialsCache::load(IntervalNo interval) {
    const auto [place, is_new] = intervals_.try_emplace(interval);
    if (const auto blob =
            is_new ? catalog::kPartials.find(model_.id(), interval, SnapshotMode::statement)
                   : std::nullopt) {
        std::string_view rest = *blob;
        for (const bool is_valid = take_sized(rest) == to_text(digest_);
             is_valid && !rest.empty();) {
            const std::string_view identity = take_sized(rest);
            place->second.groups.emplace(identity, take_sized(rest));
        }
    }
    return place->second;
}

bool PartialsCache::find(IntervalNo interval, const std::string& identity, Datum* subtotal,
                         bool* nulls) {
    const auto& groups = load(interval).groups;
    const auto found = groups.find(identity);
    if (found == groups.end()) {
        return false;
    }
    pg::call([&] {
        const char* next = found->second.data();
        for (int column = merge_.row_count(); column < merge_.sign(); ++column) {
            subtotal[column] = pg::read_image(next, nulls[column]);
        }
    });
    return true;
}

void PartialsCache::put(IntervalNo interval, TupleTableSlot* subtotal) {
    Interval& held = load(interval);
    std::string identity;
    std::string partials;
    pg::call([&] {
        identify_group(merge_, subtotal, identity);
        for (int column = merge_.row_count(); column < merge_.sign(); ++column) {
            pg::append_image(partials, subtotal->tts_values[column], subtotal->tts_isnull[column],
                             pg::Storage::of(subtotal->tts_tupleDescriptor, column));
        }
    });
    const bool was_there = held.groups.erase(identity) != 0;
    const bool is_kept =
        DatumGetBool(subtotal->tts_values[merge_.is_complete()]) &&
        held.groups.size() < core::kMostCachedGroups &&
        (was_there ||
         core::earns_partials(upkeep_of(model_.definition),
                              DatumGetInt64(subtotal->tts_values[merge_.row_count()])));
    if (is_kept) {
        held.groups.emplace(std::move(identity), std::move(partials));
    }
    held.has_changed |= was_there || is_kept;
}

bool PartialsCache::has_key_among(const std::string& identity, const KeyValues& keys) const {
    const char* next = identity.data();
    for (const int column : merge_.group_columns()) {
        const char* start = next;
        bool is_null = false;
        pg::call([&] { pg::read_image(next, is_null); });
        const auto key = std::ranges::find(split_.key(), column + 1);
        if (key != split_.key().end() &&
            !keys.contains(key - split_.key().begin(), {start, next}, is_null)) {
            return false;
        }
    }
    return true;
}

void PartialsCache::forget(const RangeSet& intervals, const KeyValues* keys) {
    for (const Range range : intervals.ranges()) {
        for (IntervalNo n = range.first; n < range.end; ++n) {
            Interval& held = load(n);
            held.has_changed |= std::erase_if(held.groups, [&](const auto& group) {
                                    return keys == nullptr || has_key_among(group.first, *keys);
                                }) != 0;
        }
    }
}

void PartialsCache::store(const RangeSet& kept, const RangeSet& dropped) const {
    RangeSet replaced = dropped;
    for (const auto& [interval, held] : intervals_) {
        replaced.add(held.has_changed && kept.contains(interval) ? core::only(interval) : Range{});
    }
    drop_partials(model_.id(), replaced);
    for (const auto& [interval, held] : intervals_) {
        if (!held.has_changed || !kept.contains(interval) || held.groups.empty()) {
            continue;
        }
        std::string blob;
        append_sized(blob, to_text(digest_));
        for (const auto& [identity, partials] : held.groups) {
            append_sized(blob, identity);
            append_sized(blob, partials);
        }
        catalog::kPartials.add(model_.id(), interval, blob);
    }
}

void drop_partials(Oid model, const RangeSet& intervals) {
    if (!intervals.empty()) {
        catalog::kPartials.erase_if(
            model, intervals.hull().first, intervals.hull().end - 1, SnapshotMode::latest,
            [&](std::int64_t interval) { return intervals.contains(interval); });
    }
}

} // namespace strata
