#include "catalog/captures.h"

#include "catalog/blobs.h"
#include "catalog/change_log.h"
#include "catalog/entries.h"
#include "catalog/generations.h"
#include "catalog/models.h"
#include "pg/locks.h"

namespace strata::catalog {
namespace {

Search entries_around(Oid model, const std::set<std::int64_t>& captures) {
    return {.relation = model, .from = *captures.begin(), .up_to = *captures.rbegin()};
}

} // namespace

std::vector<Change> refined_entries_of(Oid model, SnapshotMode snapshot) {
    return load<Change>(refined_entries(model, snapshot));
}

void add_refined_entry(Change entry) {
    entry.id = new_log_number();
    append(entry);
}

void delete_refined_entries(Oid model, const std::set<std::int64_t>& captures,
                            const std::set<std::int64_t>& ids) {
    erase_rows_if(layout_of<Change>(), entries_around(model, captures),
                  [&](const Row& row) { return ids.contains(to_record<Change>(row).id); });
    announce_deleted_entries();
}

std::vector<Change> take_refined_entries_if_over(Oid model, std::int64_t limit,
                                                 std::int64_t weight_of_entry) {
    const Layout& layout = layout_of<Change>();
    const std::optional<Table> table = Table::open(layout, RowExclusiveLock);
    if (!table) {
        return {};
    }
    Search newest = refined_entries(model);
    newest.limit = 2 * limit / weight_of_entry;
    std::int64_t weight = 0;
    for (const StoredEntry& entry : newest_entries(*table, newest).settled) {
        weight += weight_of_entry + entry.change.bytes;
    }
    std::vector<Change> taken;
    if (weight > limit && pg::try_lock(model, pg::ModelLock::change_log)) {
        for (const StoredEntry& entry : newest_entries(*table, refined_entries(model)).settled) {
            taken.push_back(entry.change);
            table->erase(entry.place);
        }
        announce_deleted_entries();
    }
    table->close();
    return taken;
}

// An entry that another transaction is deleting counts as gone. Otherwise two readers that consume
// at once would each leave the capture to the other. If that transaction aborts, its entry has lost
// its capture, and counts as plain.
void delete_unnamed_captures(Oid input, std::set<std::int64_t> captures) {
    const Layout& layout = layout_of<Change>();
    const std::optional<Table> table = Table::open(layout, AccessShareLock);
    if (!table) {
        return;
    }
    const std::vector<Input> readers = readers_of(input);
    for (auto reader = readers.begin(); reader != readers.end() && !captures.empty(); ++reader) {
        const NewestEntries named = newest_entries(*table, entries_around(reader->model, captures));
        for (const StoredEntry& entry : named.settled) {
            captures.erase(entry.change.capture);
        }
        for (const Change& change : named.being_added) {
            captures.erase(change.capture);
        }
    }
    table->close();
    if (!captures.empty()) {
        kCaptures.erase_if(input, *captures.begin(), *captures.rbegin(), SnapshotMode::latest,
                           [&](std::int64_t id) { return captures.contains(id); });
    }
}

} // namespace strata::catalog
