#include "refresh/log_entries.h"

namespace strata {

catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at) {
    catalog::LogEntry entry{.started_at = started_at,
                            .duration = {.micros = pg::clock_now() - started_at}};
    if (const std::optional<core::Period> period = model.period(intervals)) {
        entry.from = period->from;
        entry.to = period->to;
    }
    return entry;
}

catalog::LogEntry log_entry(const Model& model, Range intervals, Instant started_at,
                            const pg::Report& report) {
    const auto unless_empty = [](const std::string& text) {
        return text.empty() ? std::nullopt : std::optional(text);
    };
    catalog::LogEntry entry = log_entry(model, intervals, started_at);
    entry.sqlstate = unpack_sql_state(report.code);
    entry.message = report.message;
    entry.detail = unless_empty(report.detail);
    entry.hint = unless_empty(report.hint);
    return entry;
}

} // namespace strata
