#include "catalog/log.h"

#include "catalog/table.h"
#include "pg/settings.h"

namespace strata::catalog {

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
        take<LogEntry>({.relation = model, .up_to = expired});
    }
}

std::vector<LogEntry> log_of(Oid model, SnapshotMode snapshot) {
    return load<LogEntry>({model, snapshot});
}

} // namespace strata::catalog
