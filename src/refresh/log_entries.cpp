#include "refresh/log_entries.h"

namespace strata {
namespace {

catalog::LogEntry entry_since(Instant started_at) {
    return {.started_at = started_at, .duration = {.micros = pg::clock_now() - started_at}};
}

catalog::LogEntry with_report(catalog::LogEntry entry, const pg::Report& report) {
    const auto unless_empty = [](const std::string& text) {
        return text.empty() ? std::nullopt : std::optional(text);
    };
    entry.sqlstate = unpack_sql_state(report.code);
    entry.message = report.message;
    entry.detail = unless_empty(report.detail);
    entry.hint = unless_empty(report.hint);
    return entry;
}

} // namespace

catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at) {
    catalog::LogEntry entry = entry_since(started_at);
    if (const std::optional<core::Period> period = model.period(intervals)) {
        entry.from = period->from;
        entry.to = period->to;
    }
    return entry;
}

catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at,
                            const pg::Report& report) {
    return with_report(log_entry(model, intervals, started_at), report);
}

catalog::LogEntry log_entry(Instant started_at, const pg::Report& report) {
    return with_report(entry_since(started_at), report);
}

} // namespace strata
