#include "publish/publisher.h"

#include <set>

#include "catalog/locks.h"
#include "pg/diff.h"
#include "pg/locks.h"
#include "pg/moment.h"
#include "pg/relation.h"
#include "pg/replication.h"
#include "pg/settings.h"
#include "publish/history_writer.h"
#include "publish/subscribers.h"
#include "storage/parts.h"
#include "tracking/inheritance.h"

namespace strata {
namespace {

// Each holds a dozen locks until commit, and adds a millisecond or two to what readers wait.
constexpr std::size_t kMostStagingTables = 128;

// Enough to tell the share of rows that changed to within a few in a hundred.
constexpr std::int64_t kSampleRows = 1'000;

// Frozen rows appear to older snapshots ahead of the version that describes them, and to triggers
// and subscribers not at all.
core::Publish effective_publish(const Model& model) {
    if (model.definition.history || is_observed(model.id())) {
        return core::Publish::rows;
    }
    return core::parse_publish(model.definition.publish).value_or(core::Publish::rows);
}

} // namespace

Publisher::Publisher(Model& model, const Scope& scope, bool is_last)
    : model_(model), scope_(scope), slices_(model.time_axis, scope.whole),
      patched_(model.time_axis, scope.patched), dependents_(model, scope.all()),
      publish_(effective_publish(model)),
      may_exchange_(is_last && (publish_ == core::Publish::swap || !pg::in_callers_block())) {
}

// Logical decoding shows none of a swap's rows. An older snapshot loses the rows that it could see,
// and so would one on a standby, which therefore cancels its reader.
bool Publisher::would_swap_be_noticed(const Leaf& leaf) const {
    return publish_ == core::Publish::automatic &&
           (pg::has_logical_slot() ||
            (tracking::has_pages(leaf.table) && (pg::has_older_snapshot() || pg::has_standby())));
}

std::optional<std::int64_t> Publisher::swap_threshold(const Leaf& leaf, pg::Spool fresh) const {
    if (!may_exchange_ || pending_.size() >= kMostStagingTables || !pg::can_exchange(leaf.table) ||
        is_observed(leaf.table) || !takes_rows_as_they_are(model_, leaf) ||
        would_swap_be_noticed(leaf)) {
        return std::nullopt;
    }
    const auto held = static_cast<std::int64_t>(pg::estimated_rows(leaf.table));
    return core::swap_threshold(publish_, std::max(held, fresh.rows()));
}

// The number of differences is an estimate, and decides only the method. That each interval has
// changed is certain, since each has lost a row of the sample.
bool Publisher::sample_calls_for_swap(const Leaf& leaf, pg::Spool fresh, std::int64_t enough) {
    const std::int64_t stride = fresh.rows() / kSampleRows + 1;
    const pg::Spool sample(fresh.columns());
    std::int64_t seen = 0;
    read_stored(model_, leaf, scope_.whole, SnapshotMode::latest, [&](TupleTableSlot* row) {
        if (seen++ % stride == 0) {
            sample.put(row);
        }
        return true;
    });

    // The sides change places, so that the small one is held in memory.
    std::set<IntervalNo> touched;
    std::int64_t gone = 0;
    pg::diff(
        sample, fresh, fresh.columns(), [](TupleTableSlot*) { return true; },
        [&](TupleTableSlot* row) {
            touched.insert(slices_.of(row).number);
            gone += stride;
            return true;
        });
    sample.release();

    const std::span<Slice> slices = slices_.in(leaf.intervals);
    if (touched.size() < slices.size() || 2 * gone < enough) {
        return false;
    }
    for (Slice& slice : slices) {
        slice.removed = 1;
    }
    return true;
}

// Fills the delta and the tallies. Gives up, and returns false, once it is plain that every
// interval has changed and that there are enough differences for a swap.
bool Publisher::compare(const Leaf& leaf, pg::Spool fresh, const Delta& delta,
                        std::optional<std::int64_t> enough) {
    if (enough && !pg::diffs_in_memory(fresh) && sample_calls_for_swap(leaf, fresh, *enough)) {
        return false;
    }
    std::size_t untouched = slices_.in(leaf.intervals).size();
    const auto stored = [&](pg::RowSink sink) {
        read_stored(model_, leaf, scope_.whole, SnapshotMode::latest, sink);
    };
    const auto gone = [&](TupleTableSlot* row) {
        untouched -= slices_.of(row).removed++ == 0 ? 1 : 0;
        delta.removed.put(row);
        return !enough || untouched > 0 || 2 * delta.removed.rows() < *enough;
    };
    const auto come = [&](TupleTableSlot* row) {
        slices_.of(row).added += 1;
        delta.added.put(row);
        return true;
    };
    return pg::diff(fresh, stored, delta.removed.columns(), gone, come);
}

void Publisher::replace(const Leaf& leaf, pg::Spool fresh) {
    pg::lock_relation(leaf.table, RowExclusiveLock);
    require_same_owner(model_.id(), leaf.table);
    pg::with_scratch([&] {
        const std::optional<std::int64_t> threshold = swap_threshold(leaf, fresh);
        const Delta delta(model_);
        const bool complete =
            compare(leaf, fresh, delta, dependents_.need_rows() ? std::nullopt : threshold);
        if (complete && (!threshold || delta.size() < *threshold)) {
            write_and_note(leaf, delta);
            return;
        }

        if (complete) {
            dependents_.note(delta.removed, delta.added);
        } else {
            dependents_.note_unknown_rows(scope_.whole & leaf.intervals);
        }
        delta.release();
        const auto rows = [&](pg::RowSink sink) {
            const RangeSet kept = RangeSet(leaf.intervals) - scope_.whole;
            read_stored(model_, leaf, kept, SnapshotMode::latest, sink);
            fresh(sink);
        };
        const pg::Visibility visibility =
            tracking::has_pages(leaf.table) ? pg::Visibility::frozen : pg::Visibility::on_commit;
        pending_.push_back({leaf, pg::build_staging_table(leaf.table, visibility, rows)});
        for (Slice& slice : slices_.in(leaf.intervals)) {
            slice.swapped = true;
        }
    });
}

void Publisher::add_partition(Range intervals, pg::Spool fresh) {
    partitions_added_ += 1;
    pg::with_scratch([&] {
        const Leaf leaf = create_partition(model_, intervals);
        if (publish_ == core::Publish::rows) {
            attach_partition(model_, leaf);
            replace(leaf, fresh);
            return;
        }
        pg::load(leaf.table, leaf.table, pg::Visibility::on_commit, fresh);
        attach_partition(model_, leaf);
        pg::analyze_roughly(leaf.table);
        dependents_.note(pg::Spool(fresh.columns()), fresh);
        for (Slice& slice : slices_.in(intervals)) {
            slice.added = slice.fresh;
            slice.swapped = true;
        }
    });
}

void Publisher::apply(const Leaf& leaf, const Delta& delta) {
    Slice& whole = slices_.all().front();
    whole.added += delta.added.rows();
    whole.removed += delta.removed.rows();
    write_and_note(leaf, delta);
}

void Publisher::note_replaced(Range intervals) {
    RangeSet changed;
    for (const Slice& slice : slices_.in(intervals)) {
        if (slice.changed()) {
            changed.add(core::only(slice.number));
        }
    }
    if (!changed.empty()) {
        dependents_.note_unknown_rows(changed);
    }
}

void Publisher::write_patches() {
    for (const auto& [leaf, delta] : scope_.patches) {
        delta.removed([&](TupleTableSlot* row) { return ++patched_.of(row).removed > 0; });
        delta.added([&](TupleTableSlot* row) { return ++patched_.of(row).added > 0; });
        pg::lock_relation(leaf.table, RowExclusiveLock);
        require_same_owner(model_.id(), leaf.table);
        write_and_note(leaf, delta);
    }
}

std::vector<Slice> Publisher::outcomes() {
    std::vector<Slice> all;
    std::ranges::merge(slices_.all(), patched_.all(), std::back_inserter(all), {}, &Slice::number,
                       &Slice::number);
    return all;
}

Delta Publisher::write(const Leaf& leaf, const Delta& delta) {
    if (delta.size() > 0 && !std::exchange(has_written_in_place_, true)) {
        warn_if_subscribers_need_key(model_, leaf.table);
    }
    const Delta made = write_in_place(model_, leaf, delta);
    record_history(model_, made);
    const auto growth = static_cast<double>(made.added.rows() - made.removed.rows());
    if (growth > std::max(pg::estimated_rows(leaf.table), 0.0)) {
        pg::analyze_roughly(leaf.table);
    }
    return made;
}

// Dependents read the stored rows, so they are shown those, and not the ones that the query gave.
void Publisher::write_and_note(const Leaf& leaf, const Delta& delta) {
    pg::with_scratch([&] {
        const Delta made = write(leaf, delta);
        dependents_.note(made.removed, made.added);
    });
}

// Autovacuum analyzes partitions, but never their parent.
void Publisher::keep_statistics_usable() const {
    double rows = 0;
    for (const Leaf& leaf : leaves_of(model_)) {
        rows += std::max(pg::estimated_rows(leaf.table), 0.0);
    }
    const double known = pg::estimated_rows(model_.id());
    if (rows > 1.25 * known || rows < 0.5 * known) {
        pg::analyze_roughly(model_.id());
    }
}

void Publisher::announce() {
    RangeSet changed;
    for (const Slice& slice : outcomes()) {
        if (slice.changed()) {
            changed.add(core::only(slice.number));
        }
    }
    if (changed.empty()) {
        return;
    }
    raise_version(model_);
    dependents_.notify(changed);
    if (model_.time_axis) {
        keep_statistics_usable();
    }
}

// The staging table is the only copy of the fresh rows by now.
void Publisher::fall_back(const Pending& pending) {
    pg::with_scratch([&] {
        const pg::Spool fresh(model_.columns().row());
        fresh.fill([&](pg::RowSink sink) {
            read_stored(model_, {pending.staging.heap, pending.leaf.intervals}, scope_.whole,
                        SnapshotMode::latest, sink);
        });
        pg::drop_relation(pending.staging.heap);
        for (Slice& slice : slices_.in(pending.leaf.intervals)) {
            slice.added = slice.removed = 0;
            slice.swapped = false;
        }
        const Delta delta(model_);
        compare(pending.leaf, fresh, delta, std::nullopt);
        write(pending.leaf, delta);
    });
}

void Publisher::swap() {
    // Whatever must be written in place is written while no lock of the swap is held.
    while (!pending_.empty()) {
        std::vector<Oid> tables;
        std::vector<Oid> busy;
        for (const Pending& pending : pending_) {
            const bool may_swap =
                pg::is_current(pending.staging) && !would_swap_be_noticed(pending.leaf);
            (may_swap ? tables : busy).push_back(pending.leaf.table);
        }
        if (busy.empty()) {
            catalog::lock_all_tables();
            pg::flush_wal();
            busy = pg::try_lock_all(tables, pg::settings::swap_timeout);
        }
        if (busy.empty()) {
            break;
        }
        std::erase_if(pending_, [&](const Pending& pending) {
            const bool is_busy = std::count(busy.begin(), busy.end(), pending.leaf.table) > 0;
            if (is_busy) {
                fall_back(pending);
            }
            return is_busy;
        });
    }

    for (const Pending& pending : pending_) {
        const bool was_empty = pg::estimated_rows(pending.leaf.table) <= 0;
        pg::exchange_storage(pending.staging);
        if (was_empty) {
            pg::analyze_roughly(pending.leaf.table);
        }
    }
    pending_.clear();
}

} // namespace strata
