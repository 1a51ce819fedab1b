#include "catalog/log.h"

#include "catalog/table.h"
#include "pg/settings.h"

namespace strata::catalog {
namespace {

template <typename Entry>
void append_entries(Oid model, std::vector<Entry> entries) {
    if (entries.empty()) {
        return;
    }
    const auto newest = load_one<Entry>({.relation = model, .backward = true});
    std::int64_t id = newest ? newest->id : 0;
    const std::int64_t expired_before = id - pg::settings::log_entries;
    const std::int64_t expired = expired_before + std::ssize(entries);
    for (Entry& entry : entries) {
        entry.model = model;
        entry.id = ++id;
        if (entry.id > expired) {
            insert(entry);
        }
    }

    // An old snapshot keeps the expired entries in the index, so the search starts after them. It
    // goes further back only if the setting has been lowered.
    if (expired > 0) {
        const auto taken =
            take<Entry>({.relation = model, .from = expired_before, .up_to = expired});
        if (!taken.empty() && taken.front().id == expired_before) {
            take<Entry>({.relation = model, .up_to = expired});
        }
    }
}

} // namespace

void append_log(Oid model, std::vector<LogEntry> entries) {
    append_entries(model, std::move(entries));
}

void append_builds(Oid model, std::vector<BuildEntry> entries) {
    append_entries(model, std::move(entries));
}

std::vector<LogEntry> log_of(Oid model, SnapshotMode snapshot) {
    return load<LogEntry>({model, snapshot});
}

std::vector<BuildEntry> builds_of(Oid model, SnapshotMode snapshot) {
    return load<BuildEntry>({model, snapshot});
}

} // namespace strata::catalog
