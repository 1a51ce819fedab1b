// A struct for each catalog table. The scripts in sql/extension/ say what the columns mean.
//
// Each has the table's name in kTable, the number of columns of its primary key in kKeyColumns, and
// an each_column() that pairs the columns' names with its members. The key's columns come first,
// and the first of all is a relation.
#pragma once

#include "core/calendar.h"
#include "core/cause.h"
#include "pg/guard.h"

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

    // These are stored in catalog_options.
    std::string upkeep = "whole";
    std::optional<Span> lag{};
    std::optional<Span> seal_after{};
    std::vector<std::int64_t> key{}; // found by analysis, and kept for strata.options

    bool operator==(const Definition&) const = default;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("kind", kind);
        visit("query", query);
        visit("stored_query", stored_query);
        visit("query_version", query_version);
        visit("self_contained", self_contained);
        visit("time_zone", time_zone);
        visit("search_path", search_path);
        visit("time_column", time_column);
        visit("grain", grain);
        visit("origin", origin);
        visit("start", start);
        visit("stop", stop);
        visit("lookback", lookback);
        visit("delay", delay);
        visit("allow_partial", allow_partial);
        visit("batch_size", batch_size);
        visit("partition_width", partition_width);
        visit("publish", publish);
        visit("retention", retention);
        visit("track", track);
        visit("history", history);
        visit("history_table", history_table);
        visit("cursor_column", cursor_column);
        visit("unique_key", unique_key);
        visit("overlap", overlap);
        visit("paused", paused);
    }
};

// The members of a Definition that 0.2.0 added. A model that has only their defaults has no row.
struct LaterOptions {
    static constexpr const char* kTable = "catalog_options";
    static constexpr int kKeyColumns = 1;

    Oid model = InvalidOid;
    std::string upkeep = "whole";
    std::optional<Span> lag{};
    std::optional<Span> seal_after{};
    std::vector<std::int64_t> key{};

    bool operator==(const LaterOptions&) const = default;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("upkeep", upkeep);
        visit("lag", lag);
        visit("seal_after", seal_after);
        visit("key", key);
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

    void each_column(auto&& visit) {
        visit("model", model);
        visit("version", version);
        visit("since", since);
        visit("last_success", last_success);
        visit("served_until", served_until);
        visit("failures", failures);
        visit("failing_since", failing_since);
        visit("retry_at", retry_at);
        visit("last_error", last_error);
        visit("floor", floor);
        visit("next_floor", next_floor);
        visit("resume_at", resume_at);
    }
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

    // If the time column is an integer that counts from 1970, what one stands for. It is stored as
    // an InputUnit.
    std::optional<Span> unit{};

    bool operator==(const Input&) const = default;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("input", input);
        visit("time_column", time_column);
        visit("time_zone", time_zone);
        visit("before", before);
        visit("after", after);
        visit("declared", declared);
        visit("track", track);
        visit("tracked", tracked);
    }
};

struct InputUnit {
    static constexpr const char* kTable = "catalog_input_units";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    Oid input = InvalidOid;
    Span unit{};

    void each_column(auto&& visit) {
        visit("model", model);
        visit("input", input);
        visit("unit", unit);
    }
};

struct InputName {
    static constexpr const char* kTable = "catalog_input_names";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::string name{};
    std::optional<Oid> input{};
    std::optional<std::string> time_column{};
    Span before{};
    Span after{};
    std::optional<bool> track{};
    Instant since = core::kDistantPast;
    Instant upper = core::kDistantFuture;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("name", name);
        visit("input", input);
        visit("time_column", time_column);
        visit("before", before);
        visit("after", after);
        visit("track", track);
        visit("since", since);
        visit("upper", upper);
    }
};

// An entry of the change log.
struct Change {
    static constexpr const char* kTable = "catalog_changes";
    static constexpr int kKeyColumns = 3;

    Oid model = InvalidOid;
    std::int64_t capture = 0;
    std::int64_t id = 0;
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::int64_t input = InvalidOid;
    bool removes = true;
    std::optional<Instant> changed_at{};
    int bytes = 0;
    bool is_doubt = false;

    core::Range intervals() const { return core::overlap({first, end}, core::kAllIntervals); }
    core::Cause cause() const { return {static_cast<Oid>(input), removes}; }

    void each_column(auto&& visit) {
        visit("model", model);
        visit("capture", capture);
        visit("id", id);
        visit("first_interval", first);
        visit("end_interval", end);
        visit("input_oid", input);
        visit("removes", removes);
        visit("changed_at", changed_at);
        visit("bytes", bytes);
        visit("doubt", is_doubt);
    }
};

struct Frontier {
    static constexpr const char* kTable = "catalog_frontiers";
    static constexpr int kKeyColumns = 1;

    Oid source = InvalidOid;
    Instant since = core::kDistantPast;
    Instant upper = core::kDistantFuture;

    void each_column(auto&& visit) {
        visit("source", source);
        visit("since", since);
        visit("upper", upper);
    }
};

struct Timing {
    static constexpr const char* kTable = "catalog_schedules";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    int position = 0;
    std::optional<Span> every{};
    Instant anchor = 0;
    bool served = false;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("position", position);
        visit("every", every);
        visit("anchor", anchor);
        visit("served", served);
    }
};

struct Audit {
    static constexpr const char* kTable = "catalog_audits";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::string name{};
    std::string query{};
    std::optional<Oid> stored_query{};
    bool blocking = true;

    bool operator==(const Audit&) const = default;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("name", name);
        visit("query", query);
        visit("stored_query", stored_query);
        visit("blocking", blocking);
    }
};

struct Version {
    static constexpr const char* kTable = "catalog_versions";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t version = 0;
    Instant published_at = 0;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("version", version);
        visit("published_at", published_at);
    }
};

struct LiveView {
    static constexpr const char* kTable = "catalog_live_views";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    Oid view = InvalidOid;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("view", view);
    }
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

    void each_column(auto&& visit) {
        visit("model", model);
        visit("id", id);
        visit("from_time", from);
        visit("to_time", to);
        visit("started_at", started_at);
        visit("duration", duration);
        visit("method", method);
        visit("rows", rows);
        visit("sqlstate", sqlstate);
        visit("message", message);
        visit("detail", detail);
        visit("hint", hint);
    }
};

struct BuildEntry {
    static constexpr const char* kTable = "catalog_builds";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t id = 0;
    std::optional<Instant> from{};
    std::optional<Instant> to{};
    Instant started_at = 0;
    Span duration{};
    Span query_time{};
    std::string reason{};
    std::vector<std::int64_t> caused_by{};
    std::string scope{};
    std::string method{};
    std::int64_t rows = 0;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("id", id);
        visit("from_time", from);
        visit("to_time", to);
        visit("started_at", started_at);
        visit("duration", duration);
        visit("query_time", query_time);
        visit("reason", reason);
        visit("caused_by", caused_by);
        visit("scope", scope);
        visit("method", method);
        visit("rows", rows);
    }
};

} // namespace strata::catalog
