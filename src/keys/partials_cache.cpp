#include "keys/partials_cache.h"

#include <memory>

#include "catalog/blobs.h"
#include "core/upkeep.h"
#include "keys/exactness.h"
#include "pg/relation.h"

namespace strata {
namespace {

// A page is the digest and the number of pages, and then each group's name and subtotals. Each of
// these pieces follows its length.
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

std::optional<double> groups_of_full(const Model& model) {
    return model.time_axis ? std::nullopt : std::optional(pg::estimated_rows(model.id()));
}

} // namespace

// An input without statistics may be large.
bool are_partials_worth_keeping(const Model& model, const Merge& merge, double groups) {
    groups = std::max(groups, 1.0);
    const auto full_model_groups = model.time_axis ? std::nullopt : std::optional(groups);
    return merge.needs_partials() &&
           std::ranges::any_of(model.inputs, [&](const catalog::Input& input) {
               const double rows = pg::estimated_rows(input.input);
               return merge.merges(input.input) &&
                      (rows < 0 || core::earns_partials(upkeep_of(model.definition),
                                                        static_cast<std::int64_t>(rows / groups),
                                                        full_model_groups));
           });
}

PartialsCache::Page& PartialsCache::load(std::int64_t number) {
    const auto [place, is_new] = pages_.try_emplace(number);
    const std::optional<std::string> blob =
        is_new && !is_fresh_ ? catalog::kPartials.find(model_.id(), number, SnapshotMode::statement)
                             : std::nullopt;
    std::string_view rest = blob ? std::string_view(*blob) : std::string_view();
    if (!blob || take_sized(rest) != to_text(digest_)) {
        return place->second;
    }
    page_count_ = std::stoul(std::string(take_sized(rest)));
    while (!rest.empty()) {
        const std::string_view name = take_sized(rest);
        place->second.groups.emplace(pg::call([&] { return &identity_.of(name); })->bytes,
                                     Entry{std::string(take_sized(rest))});
    }
    return place->second;
}

// A full model's first page is always stored, and tells how many there are. Without one, that is
// decided by the first groups to be kept.
void PartialsCache::open(std::int64_t new_groups) {
    if (model_.time_axis || page_count_ > 0) {
        return;
    }
    load(0);
    is_fresh_ = page_count_ == 0;
    if (is_fresh_ && new_groups > 0) {
        page_count_ = core::count_pages_of_partials(
            std::max(*groups_of_full(model_), static_cast<double>(new_groups)));
    }
}

std::pair<PartialsCache::Page&, std::string> PartialsCache::locate(IntervalNo interval,
                                                                   TupleTableSlot* row) {
    open(0);
    GroupIdentity::Name name = *pg::call([&] { return &identity_.of(row); });
    return {load(model_.time_axis ? interval : name.hash % std::max(page_count_, 1U)),
            std::move(name.bytes)};
}

bool PartialsCache::take(IntervalNo interval, TupleTableSlot* row, pg::Spool subtotals) {
    const auto [page, name] = locate(interval, row);
    const auto entry = page.groups.extract(name);
    if (entry.empty()) {
        return false;
    }
    page.has_changed = true;
    const std::string& bytes = entry.mapped().subtotals;
    std::vector<Datum> values(merge_.subtotal_columns()->natts);
    const auto nulls = std::make_unique<bool[]>(values.size());
    pg::call([&] {
        for (const char* next = bytes.data(); next < bytes.data() + bytes.size();) {
            for (std::size_t column = 0; column < values.size(); ++column) {
                values[column] = pg::read_image(next, nulls[column]);
            }
            subtotals.put(values.data(), nulls.get());
        }
    });
    return true;
}

void PartialsCache::keep(pg::Spool subtotals, IntervalOf interval_of) {
    open(subtotals.rows());
    calls_ += 1;
    subtotals([&](TupleTableSlot* subtotal) {
        const auto [page, name] = locate(interval_of(subtotal), subtotal);
        if (page.groups.size() >= core::kMostCachedGroups && !page.groups.contains(name)) {
            return true;
        }
        Entry& entry = page.groups[name];
        if (entry.call != calls_) {
            entry = {.call = calls_};
        }
        page.has_changed = true;
        const std::int64_t rows = DatumGetInt64(subtotal->tts_values[merge_.row_count()]);
        entry.rows += rows;
        pg::call([&] {
            for (int column = 0; rows > 0 && column < subtotals.columns()->natts; ++column) {
                pg::append_image(entry.subtotals, subtotal->tts_values[column],
                                 subtotal->tts_isnull[column],
                                 pg::Storage::of(subtotals.columns(), column));
            }
        });
        return true;
    });
}

void PartialsCache::forget(IntervalNo interval, TupleTableSlot* row) {
    const auto [page, name] = locate(interval, row);
    page.has_changed |= page.groups.erase(name) != 0;
}

void PartialsCache::forget_all(const RangeSet& intervals) {
    without_stale_ |= intervals;
    if (!model_.time_axis && !intervals.empty()) {
        pages_.clear();
        page_count_ = 0;
        is_fresh_ = true;
        return;
    }
    for (const Range range : intervals.ranges()) {
        for (IntervalNo n = range.first; n < range.end; ++n) {
            pages_[n] = {.has_changed = true};
        }
    }
}

void PartialsCache::forget_hidden_groups(const RangeSet& intervals) {
    forget_all(merge_.shows_every_group() ? RangeSet() : intervals - without_stale_);
}

// That a group is empty is worth knowing only if the lack of a stored row does not tell.
bool PartialsCache::is_worth_storing(const Entry& entry, std::optional<double> groups) const {
    const bool is_gone =
        entry.rows == 0 && merge_.shows_every_group() && !merge_.group_columns().empty();
    return entry.call == 0 ||
           (!is_gone && core::earns_partials(upkeep_of(model_.definition), entry.rows, groups));
}

void PartialsCache::store(const RangeSet& kept, const RangeSet& dropped) const {
    const auto is_written = [&](std::int64_t number, const Page& page) {
        return model_.time_axis ? page.has_changed && kept.contains(number)
                                : (page.has_changed || (is_fresh_ && number == 0)) && !kept.empty();
    };
    drop_partials(model_, is_fresh_ ? kept | dropped : dropped);
    const std::optional<double> groups = groups_of_full(model_);
    for (const auto& [number, page] : pages_) {
        if (!is_written(number, page)) {
            continue;
        }
        std::string blob;
        append_sized(blob, to_text(digest_));
        append_sized(blob, to_text(page_count_));
        const std::size_t header = blob.size();
        for (const auto& [name, entry] : page.groups) {
            if (is_worth_storing(entry, groups)) {
                append_sized(blob, name);
                append_sized(blob, entry.subtotals);
            }
        }
        const bool is_needed = blob.size() > header || (number == 0 && page_count_ > 0);
        catalog::kPartials.replace(model_.id(), number, is_needed ? blob : std::string_view());
    }
}

void drop_partials(const Model& model, const RangeSet& intervals) {
    if (intervals.empty()) {
        return;
    }
    if (!model.time_axis) {
        catalog::kPartials.erase_all(model.id());
        return;
    }
    catalog::kPartials.erase_if(
        model.id(), intervals.hull().first, intervals.hull().end - 1, SnapshotMode::latest,
        [&](std::int64_t interval) { return intervals.contains(interval); });
}

} // namespace strata
