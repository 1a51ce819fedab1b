#include "catalog/captures.h"

#include "catalog/blobs.h"
#include "catalog/entries.h"
#include "pg/locks.h"

extern "C" {
#include <utils/inval.h>
}

namespace strata::catalog {
namespace {

void announce_deletion() {
    const Oid table = refined_marks_table();
    pg::call([&] {
        CacheInvalidateRelcacheByRelid(table);
        CommandCounterIncrement();
    });
}

} // namespace

bool has_captures() {
    return refined_marks_table() != InvalidOid;
}

Oid refined_marks_table() {
    return find_own_table(RefinedMark::kTable);
}

std::vector<RefinedMark> refined_marks_of(Oid model, SnapshotMode snapshot) {
    return load<RefinedMark>({model, snapshot});
}

void add_refined_mark(RefinedMark mark, core::Cause cause) {
    mark.id = new_entry_id(cause);
    append(mark);
}

void delete_refined_marks(Oid model, const std::set<std::int64_t>& ids) {
    erase_rows_if(layout_of<RefinedMark>(), {model},
                  [&](const Row& row) { return ids.contains(to_record<RefinedMark>(row).id); });
    announce_deletion();
}

std::vector<RefinedMark> take_refined_marks_if_over(Oid model, std::int64_t limit,
                                                    std::int64_t weight_of_mark) {
    const Layout layout = layout_of<RefinedMark>();
    const std::optional<Table> table = Table::open(layout, RowExclusiveLock);
    if (!table) {
        return {};
    }
    std::int64_t weight = 0;
    for (const StoredEntry& entry :
         newest_entries(*table, model, 2 * limit / weight_of_mark).settled) {
        weight += weight_of_mark + to_record<RefinedMark>(entry.row).bytes;
    }
    std::vector<RefinedMark> taken;
    if (weight > limit && pg::try_lock(model, pg::ModelLock::change_log)) {
        for (const StoredEntry& entry : newest_entries(*table, model, SIZE_MAX).settled) {
            taken.push_back(to_record<RefinedMark>(entry.row));
            table->erase(entry.place);
        }
        announce_deletion();
    }
    table->close();
    return taken;
}

// A capture commits with the marks that name it, so one snapshot sees both or neither. A mark that
// another transaction is deleting still counts, and its capture is left for the next time.
void delete_unnamed_captures(Oid input, const std::vector<Oid>& readers) {
    if (!pg::try_lock(input, pg::ModelLock::captures)) {
        return;
    }
    pg::with_snapshot(SnapshotMode::latest, [&] {
        std::set<std::int64_t> named;
        for (const Oid model : readers) {
            for (const RefinedMark& mark : refined_marks_of(model, SnapshotMode::statement)) {
                named.insert(mark.capture);
            }
        }
        kCaptures.erase_if(input, INT64_MIN, INT64_MAX, SnapshotMode::statement,
                           [&](std::int64_t id) { return !named.contains(id); });
    });
}

} // namespace strata::catalog
