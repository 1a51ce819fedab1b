#include "catalog/records.h"

#include "catalog/change_log.h"
#include "pg/settings.h"

namespace strata::catalog {

bool is_model(Oid relid, SnapshotMode snapshot) {
    return !read_rows(Progress::kTable, {.relation = relid, .snapshot = snapshot, .limit = 1})
                .empty();
}

std::vector<Input> readers_of(Oid relid) {
    return load<Input>({.relation = relid, .index = "input_idx"});
}

void append_log(Oid model, std::vector<LogEntry> entries) {
    if (entries.empty()) {
        return;
    }
    const auto newest = load_one<LogEntry>({.relation = model, .backward = true});
    std::int64_t id = newest ? newest->id : 0;
    const std::int64_t expired =
        id + static_cast<std::int64_t>(entries.size()) - pg::settings::log_entries;
    for (LogEntry& entry : entries) {
        entry.model = model;
        entry.id = ++id;
        if (entry.id > expired) {
            insert(entry);
        }
    }
    if (expired > 0) {
        take_rows(LogEntry::kTable, {.relation = model, .up_to = expired});
    }
}

void erase_model(Oid model) {
    take_changes(model);
    for (const char* table :
         {Definition::kTable, Progress::kTable, Mark::kTable, Input::kTable, Timing::kTable,
          Audit::kTable, Version::kTable, LiveView::kTable, LogEntry::kTable}) {
        take_rows(table, {.relation = model});
    }
}

} // namespace strata::catalog
