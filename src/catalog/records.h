// A struct for each catalog table. sql/extension/10_catalog.sql says what the columns mean.
#pragma once

#include "catalog/table.h"

namespace strata::catalog {

using core::Instant;
using core::Span;

struct Definition {
    static constexpr const char* kTable = "catalog_models";
    static constexpr int kKeyColumns = 1;

    Oid model = InvalidOid;
    std::string kind{};
    std::string query{};
    std::optional<Oid> stored_query{};
    std::int64_t query_version = 1;
    bool self_contained = false;
    std::string time_zone{};
    std::string search_path{};
    std::optional<int> time_column{};
    std::optional<Span> grain{};
    std::optional<Instant> origin{};
    std::optional<Instant> start{};
    std::optional<Instant> stop{};
    int lookback = 0;
    Span delay{};
    bool allow_partial = false;
    std::optional<int> batch_size{};
    std::optional<Span> partition_width{};
    std::string publish = "auto";
    std::optional<Span> retention{};
    bool track = false;
    std::optional<Span> history{};
    std::optional<Oid> history_table{};
    std::optional<int> cursor_column{};
    std::vector<std::int64_t> unique_key{};
    std::optional<std::string> overlap{};
    bool paused = false;

    bool operator==(const Definition&) const = default;

    auto fields() {
        return std::tie(model, kind, query, stored_query, query_version, self_contained, time_zone,
                        search_path, time_column, grain, origin, start, stop, lookback, delay,
                        allow_partial, batch_size, partition_width, publish, retention, track,
                        history, history_table, cursor_column, unique_key, overlap, paused);
    }
};

struct Progress {
    static constexpr const char* kTable = "catalog_progress";
    static constexpr int kKeyColumns = 1;

    Oid model = InvalidOid;
    std::int64_t version = 0;
    Instant since = core::kDistantPast;
    std::optional<Instant> last_success{};
    Instant served_until = core::kDistantPast;
    std::int64_t failures = 0;
    std::optional<Instant> failing_since{};
    std::optional<Instant> retry_at{};
    std::optional<std::string> last_error{};
    std::optional<std::string> floor{};
    std::optional<std::string> next_floor{};
    std::optional<std::string> resume_at{};

    auto fields() {
        return std::tie(model, version, since, last_success, served_until, failures, failing_since,
                        retry_at, last_error, floor, next_floor, resume_at);
    }
};

struct Mark {
    static constexpr const char* kTable = "catalog_intervals";
    static constexpr int kKeyColumns = 4;

    Oid model = InvalidOid;
    std::string mark{};
    std::int64_t value = 0;
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::optional<std::string> message{};

    auto fields() { return std::tie(model, mark, value, first, end, message); }
};

struct Input {
    static constexpr const char* kTable = "catalog_inputs";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    Oid input = InvalidOid;
    std::optional<std::string> time_column{};
    std::optional<std::string> time_zone{};
    Span before{};
    Span after{};
    bool declared = false;
    std::optional<bool> track{};
    bool tracked = false;

    bool operator==(const Input&) const = default;

    auto fields() {
        return std::tie(model, input, time_column, time_zone, before, after, declared, track,
                        tracked);
    }
};

struct Change {
    static constexpr const char* kTable = "catalog_changes";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t id = 0;
    std::int64_t first = 0;
    std::int64_t end = 0;

    auto fields() { return std::tie(model, id, first, end); }
};

struct Frontier {
    static constexpr const char* kTable = "catalog_frontiers";
    static constexpr int kKeyColumns = 1;

    Oid source = InvalidOid;
    Instant since = core::kDistantPast;
    Instant upper = core::kDistantFuture;

    auto fields() { return std::tie(source, since, upper); }
};

struct Timing {
    static constexpr const char* kTable = "catalog_schedules";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    int position = 0;
    std::optional<Span> every{};
    Instant anchor = 0;
    bool served = false;

    auto fields() { return std::tie(model, position, every, anchor, served); }
};

struct Audit {
    static constexpr const char* kTable = "catalog_audits";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::string name{};
    std::string query{};
    std::optional<Oid> stored_query{};
    bool blocking = true;

    auto fields() { return std::tie(model, name, query, stored_query, blocking); }
};

struct Version {
    static constexpr const char* kTable = "catalog_versions";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t version = 0;
    Instant published_at = 0;

    auto fields() { return std::tie(model, version, published_at); }
};

struct LiveView {
    static constexpr const char* kTable = "catalog_live_views";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    Oid view = InvalidOid;

    auto fields() { return std::tie(model, view); }
};

struct LogEntry {
    static constexpr const char* kTable = "catalog_log";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t id = 0;
    std::optional<Instant> from{};
    std::optional<Instant> to{};
    Instant started_at = 0;
    Span duration{};
    std::optional<std::string> method{};
    std::optional<std::int64_t> rows{};
    std::optional<std::string> sqlstate{};
    std::optional<std::string> message{};
    std::optional<std::string> detail{};
    std::optional<std::string> hint{};

    auto fields() {
        return std::tie(model, id, from, to, started_at, duration, method, rows, sqlstate, message,
                        detail, hint);
    }
};

bool is_model(Oid relid, SnapshotMode snapshot = SnapshotMode::latest);

// The rows of catalog_inputs that name the relation as the input.
std::vector<Input> readers_of(Oid relid);

// Numbers the entries, appends them, and drops the oldest beyond strata.log_entries.
void append_log(Oid model, std::vector<LogEntry> entries);

// Deletes every row about the model.
void erase_model(Oid model);

} // namespace strata::catalog
