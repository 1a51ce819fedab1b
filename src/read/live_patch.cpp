#include "read/live_patch.h"

#include "keys/exactness.h"
#include "model/access.h"
#include "pg/kept_trees.h"
#include "pg/locks.h"
#include "pg/new_partitions.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/row_security.h"
#include "pg/stand_ins.h"
#include "read/live_read.h"
#include "read/settled_models.h"

namespace strata {
namespace {

LivePatch* held_patches = nullptr;

// A model's query may itself read a live view.
void with_live_read(pg::FunctionRef<void(LiveRead&)> body) {
    pg::with_stand_ins(nullptr, [&] {
        pg::with_scratch([&] {
            LiveRead read;
            pg::with_kept_trees([&] { body(read); });
        });
    });
}

void require_live_rows(const Model& model, const Reading& reading) {
    if (model.time_axis) {
        return;
    }
    if (reading.number == Reading::kByIntervals) {
        pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
                   .message =
                       fmt("{} model \"{}\" has no intervals", model.definition.kind, model.name()),
                   .hint = "Use strata.create_live_view()."});
    }
    if (catalog::live_views_of(model.id()).empty()) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message =
                       fmt("{} model \"{}\" has no live view", model.definition.kind, model.name()),
                   .hint = "Its owner can make one with strata.create_live_view()."});
    }
}

// A trigger cannot be run on rows that are not stored. No patch is made for a model that has one.
void require_unaltered_rows(const Model& model) {
    if (!pg::is_owner(model.id()) && may_alter_new_rows(model)) {
        pg::raise(
            {.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
             .message = fmt("only the owner of model \"{}\" may read its live rows", model.name()),
             .detail = "It has a BEFORE INSERT trigger, which may hide what its query gives.",
             .hint = "Read the model itself, or have the trigger's work moved into the query."});
    }
}

std::int64_t bytes_in(const Difference& difference) {
    std::int64_t bytes = difference.rows ? difference.rows->bytes() : 0;
    for (const Patch& patch : difference.patches) {
        bytes += patch.delta.added.bytes();
    }
    return bytes;
}

// A patch is held in memory, so one beyond work_mem gives way to the query.
void give_up_patches(Difference& difference, const RangeSet& patched) {
    for (const Patch& patch : std::exchange(difference.patches, {})) {
        difference.whole |= patched & patch.leaf.intervals;
    }
    difference.rows.reset();
}

RangeSet intervals_outside(Oid relid, std::vector<Oid> partitions) {
    std::ranges::sort(partitions);
    RangeSet intervals;
    if (std::ranges::includes(partitions, pg::learn_partitions(std::vector{relid}))) {
        return intervals;
    }
    for (const Leaf& leaf : leaves_of(load_model(relid, SnapshotMode::statement))) {
        if (!std::ranges::binary_search(partitions, leaf.table)) {
            intervals.add(leaf.intervals);
        }
    }
    return intervals;
}

std::tuple<Oid, BlockNumber, int> address_of(Oid table, ItemPointerData row) {
    return {table, ItemPointerGetBlockNumberNoCheck(&row),
            int{ItemPointerGetOffsetNumberNoCheck(&row)}};
}

bool lies_within(const std::vector<core::TimeKey>& edges, const TimeAxis& time_axis, Datum time) {
    const core::TimeKey key = pg::time_key(time, time_axis.type);
    return (std::ranges::upper_bound(edges, key) - edges.begin()) % 2 == 1;
}

} // namespace

const LivePatch& LivePatch::of(const Reading& reading) {
    for (const LivePatch* patch = held_patches; patch != nullptr; patch = patch->next_) {
        if (patch->is_for(reading)) {
            return *patch;
        }
    }
    std::unique_ptr<LivePatch> patch(new LivePatch);
    patch->executor_ = reading.executor;
    patch->model_ = reading.model;
    patch->number_ = reading.number;
    patch->has_policies_ = reading.has_policies;
    patch->fill(reading);
    patch->next_ = std::exchange(held_patches, patch.get());
    MemoryContextRegisterResetCallback(reading.executor, &patch->on_reset_);
    return *patch.release();
}

// An UPDATE that has waited for a row tests it again, in an executor within its own.
bool LivePatch::is_for(const Reading& reading) const {
    return model_ == reading.model && number_ == reading.number &&
           (executor_ == reading.executor || executor_ == reading.executor->parent);
}

void LivePatch::release(void* patch) {
    LivePatch** link = &held_patches;
    while (*link != patch) {
        link = &(*link)->next_;
    }
    delete std::exchange(*link, (*link)->next_);
}

void LivePatch::fill(const Reading& reading) {
    if (reading.number != Reading::kByIntervals && is_settled(model_)) {
        require_may_select(model_);
        return;
    }
    with_live_read([&](LiveRead& read) {
        pg::lock_relation(model_, AccessShareLock);
        if (!catalog::is_model(model_, SnapshotMode::statement)) {
            catalog::is_model(model_) ? refuse_old_snapshot(model_) : not_a_model(model_);
        }
        require_may_select(model_);
        const Model& model = read.model(model_);
        require_live_rows(model, reading);

        const LiveCondition condition = reading.number > 0 ? reading.condition : LiveCondition();
        const RangeSet to_patch = reading.number == Reading::kByIntervals
                                      ? RangeSet()
                                      : condition.lasting_intervals(model.time_axis);
        Difference difference = read.difference_of(model, to_patch, condition.focus(model_));
        time_axis_ = model.time_axis;
        unsealed_ = time_axis_ ? read.unsealed(model) : kWhole;
        if (difference.empty()) {
            note_settled(model_, read.holds_for());
        } else if (bytes_in(difference) > std::int64_t{work_mem} * 1024) {
            give_up_patches(difference, to_patch & unsealed_);
        }

        whole_ = difference.whole;
        edges_ = time_axis_ ? edges_of(*time_axis_, whole_) : edges_;
        if (difference.rows) {
            hold(*difference.rows);
        } else {
            uncomputed_ = whole_;
        }
        for (const Patch& patch : difference.patches) {
            hold(patch.delta.added);
            filter(patch.delta.removed, [&](TupleTableSlot* row) {
                superseded_.push_back(address_of(patch.leaf.table, address_in(row)));
                return true;
            });
        }
        std::ranges::sort(superseded_);
    });
}

void LivePatch::filter(pg::Spool rows, pg::RowSink sink) const {
    has_policies_ ? rows(sink) : pg::filter_by_row_security(model_, rows, sink);
}

void LivePatch::hold(pg::Spool rows) {
    filter(rows, [&](TupleTableSlot* row) {
        MemoryContext per_row = MemoryContextSwitchTo(executor_);
        MinimalTuple copy = ExecCopySlotMinimalTuple(row);
        MemoryContextSwitchTo(per_row);
        added_.push_back(copy);
        return true;
    });
}

bool LivePatch::supersedes(Oid table, ItemPointerData address, Datum time) const {
    return (time_axis_ ? lies_within(edges_, *time_axis_, time) : !whole_.empty()) ||
           std::ranges::binary_search(superseded_, address_of(table, address));
}

void LivePatch::read_rows(const LiveCondition& condition,
                          const std::optional<std::vector<Oid>>& partitions,
                          pg::RowSink sink) const {
    const RangeSet unplanned =
        time_axis_ && partitions ? intervals_outside(model_, *partitions) & unsealed_ : RangeSet();
    if (!added_.empty()) {
        TupleDesc columns = Columns(model_).row();
        const std::vector<core::TimeKey> edges =
            unplanned.empty() ? std::vector<core::TimeKey>{} : edges_of(*time_axis_, unplanned);
        pg::call([&] {
            TupleTableSlot* row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
            for (MinimalTuple added : added_) {
                slot_getallattrs(ExecStoreMinimalTuple(added, row, false));
                if (edges.empty() ||
                    !lies_within(edges, *time_axis_, row->tts_values[time_axis_->column - 1])) {
                    sink(row);
                }
            }
            ExecDropSingleTupleTableSlot(row);
        });
    }
    if (uncomputed_.empty() && unplanned.empty()) {
        return;
    }
    const RangeSet intervals = (uncomputed_ | unplanned) & condition.intervals(time_axis_);
    if (!intervals.empty()) {
        with_live_read([&](LiveRead& read) {
            const Model& model = read.model(model_);
            const pg::Spool rows = read.rows_of(model, intervals, condition.focus(model_));
            if (rows.rows() > 0) {
                require_unaltered_rows(model);
            }
            filter(rows, sink);
        });
    }
}

} // namespace strata
