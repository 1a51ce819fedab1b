#include "kinds/kind.h"

#include "pg/diff.h"
#include "pg/fixed_clock.h"
#include "publish/sharded.h"

namespace strata {
namespace {

// An audit judges whole intervals, so it is given the rows that stay along with those that come.
void audit_patched(Build& build, const Patch& patch, Range intervals) {
    const Model& model = build.model;
    const auto old_rows = [&](pg::RowSink sink) {
        read_stored(model, patch.leaf, intervals, SnapshotMode::latest, sink);
    };
    const pg::Spool new_rows(model.columns().row());
    const auto keep = [&](TupleTableSlot* row) {
        new_rows.put(row);
        return true;
    };
    pg::diff(patch.delta.removed, old_rows, patch.delta.removed.columns(), keep,
             [](TupleTableSlot*) { return false; });
    Slices slices(model.time_axis, build.scope.patched & patch.leaf.intervals);
    patch.delta.added([&](TupleTableSlot* row) {
        return !intervals.contains(slices.of(row).number) || keep(row);
    });
    build.auditor.check(intervals, new_rows, old_rows);
}

} // namespace

const Kind& Kind::of(const catalog::Definition& definition) {
    const Traits* traits = &traits_of(definition);
    const std::array<const Kind*, 3> kinds{&time_range_kind(), &cursor_kind(), &full_kind()};
    return **std::ranges::find(kinds, traits, [](const Kind* kind) { return &kind->traits(); });
}

void inherit_since(Build& build) {
    build.model.progress.since = build.assessor.afresh().assess(build.model).inputs_since;
}

void replace_all(Build& build, pg::Spool fresh) {
    const Leaf whole{build.model.id(), kWhole};
    build.auditor.check(kWhole, fresh, [&](pg::RowSink sink) {
        read_stored(build.model, whole, kWhole, SnapshotMode::latest, sink);
    });
    build.publisher.slices().all().front().fresh = fresh.rows();
    build.publisher.replace(whole, fresh);
}

void replace_on_shards(Build& build, Range intervals) {
    build.timed(
        [&] { rewrite_shards(build.model, intervals, build.publisher.slices(), build.auditor); });
    build.publisher.note_replaced(intervals);
}

void Build::timed(pg::Body body) {
    const Instant started_at = pg::clock_now();
    pg::with_clock(outlook.clock, body);
    query_micros += pg::clock_now() - started_at;
}

void publish_patches(Build& build) {
    for (const Patch& patch :
         build.auditor.has_audits() ? build.scope.patches : std::vector<Patch>{}) {
        const RangeSet intervals = build.scope.patched & patch.leaf.intervals;
        for (const Range range : intervals.ranges()) {
            pg::with_scratch([&] { audit_patched(build, patch, range); });
        }
    }
    build.publisher.write_patches();
}

} // namespace strata
